#include <stdio.h>
#include <string.h>
#include "double-conversion/double-conversion.h"

using namespace double_conversion;

int main()
{
	const DoubleToStringConverter &writer = DoubleToStringConverter::EcmaScriptConverter();
	StringToDoubleConverter reader(StringToDoubleConverter::ALLOW_HEX |
					       StringToDoubleConverter::ALLOW_OCTALS |
					       StringToDoubleConverter::ALLOW_LEADING_SPACES |
					       StringToDoubleConverter::ALLOW_TRAILING_JUNK,
				       0.0, 0.0, "Infinity", "NaN");
	const char *texts[] = { "1.5", "  -12345.678e-3", "0x1f3a", "0755", "1e23", "0.000001234x",
				"9007199254740993.00000000000000000001", "3.5844466002796428e+98",
				"4.9e-32", "123456789012345678901", "Infinity", "7.038531e-26" };

	for (const char *text : texts) {
		char buffer[400];
		StringBuilder out(buffer, sizeof(buffer));
		int used;
		double number = reader.StringToDouble(text, strlen(text), &used);

		writer.ToShortest(number, &out);
		writer.ToShortestSingle(reader.StringToFloat(text, strlen(text), &used), &out);
		writer.ToFixed(number, used, &out);
		writer.ToExponential(number, used % 7, &out);
		writer.ToPrecision(number, 1 + used % 21, &out);
		puts(out.Finalize());
	}
}
