#include <stdio.h>
#include "src/pugixml.hpp"

static const char text[] = "<?xml version='1.0' encoding='latin1'?><!DOCTYPE a [<!ELEMENT b ANY>]>"
			   "<a xml:lang='en'>\r\n<b n='0x1f' m=' -12 '>caf\xe9 &#x20AC;&lt;</b><!-- c -->"
			   "<b n='2.5'><![CDATA[raw]]></b><?p q?><b n='7'/></a>";
static const char *const queries[] = {
	"sum(//b[position() > 1]/@n) div 3", "translate(substring(/a/b, 2, 3), 'af', 'A')",
	"concat(name(//b[last()]/preceding-sibling::*[1]), count(//@* | //b), lang('en'))",
	"normalize-space(substring-after(//b[@n != 7 and not(@x)]/@m, '-'))", "round(-1e0)",
};

int main()
{
	pugi::xml_document document;

	document.load_buffer(text, sizeof(text) - 1, pugi::parse_full);
	pugi::xml_node root = document.document_element(), b = root.child("b");

	printf("%d %lld\n", b.attribute("n").as_int(), b.attribute("m").as_llong());
	for (const char *query : queries) {
		pugi::xpath_query compiled(query);

		puts(compiled ? compiled.evaluate_string(root).c_str() : compiled.result().description());
	}
	root.append_copy(b).append_attribute("big") = 1ULL << 50;
	b.text() = -4711;
	root.remove_child(b.next_sibling("b"));
	puts(root.first_element_by_path("../a/b").path().c_str());
	document.save_file("work.xml", "  ", pugi::format_indent, pugi::encoding_utf16_be);
	return !document.load_file("work.xml");
}
