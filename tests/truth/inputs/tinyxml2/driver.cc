#include "tinyxml2.h"

using namespace tinyxml2;

static const char text[] = "<?xml version='1.0'?>\r\n<!DOCTYPE shop>\n<!-- stock -->\n"
			   "<shop open='true' size=\"0x1f\">\n <item price='2.5' left='-3'>tea &amp; "
			   "&#x20AC;&#228; </item>\n <item><![CDATA[<raw>]]></item><count>  77  </count>"
			   "<empty/></shop>";

int main()
{
	for (int collapse = 0; collapse < 2; collapse++) {
		XMLDocument document(true, collapse ? COLLAPSE_WHITESPACE : PRESERVE_WHITESPACE), copy;
		XMLPrinter printer(0, collapse);

		document.Parse(text);
		XMLElement *shop = document.RootElement(), *item = shop->FirstChildElement("item");

		printf("%d %u %d %g %d\n", shop->BoolAttribute("open"), shop->UnsignedAttribute("size"),
		       item->IntAttribute("left"), item->DoubleAttribute("price"),
		       shop->LastChildElement("count")->IntText(5));
		item->SetAttribute("left", (int64_t)1 << 40);
		item->DeleteAttribute("price");
		shop->InsertAfterChild(item, document.NewElement("note"))->ToElement()->SetText(12u);
		shop->DeleteChild(shop->LastChildElement());
		document.DeepCopy(&copy);
		copy.Print(&printer);
		puts(printer.CStr());
		copy.SaveFile("work.xml");
		copy.LoadFile("work.xml");
		copy.Parse("<a><b x='1' x='2'></a>");
		puts(copy.ErrorStr());
	}
}
