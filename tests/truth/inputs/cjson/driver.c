/* Parses each file, prints it in several ways, and patches it into the one before. */
#include <stdio.h>
#include <stdlib.h>

#include "cJSON.h"
#include "cJSON_Utils.h"

static void show(const cJSON *item)
{
	char *text = cJSON_PrintUnformatted(item);

	puts(text ? text : "nothing");
	free(text);
}

static cJSON *build(void)
{
	static const int numbers[] = { 1, -20, 300000 };
	cJSON *root = cJSON_Parse("{\"a~b\": [1.5e3, null, true, \"\\u00e9\\ud83d\\ude00\\n\"], \"z\": {}}");

	cJSON_AddItemToObject(root, "numbers", cJSON_CreateIntArray(numbers, 3));
	cJSON_AddStringToObject(root, "text", "tab\t\"quote\"");
	cJSON_InsertItemInArray(cJSON_GetObjectItem(root, "NUMBERS"), 1, cJSON_CreateFalse());
	cJSON_ReplaceItemInObject(root, "z", cJSON_CreateRaw("[]"));
	show(cJSONUtils_GetPointer(root, "/a~0b/3"));
	show(cJSON_Parse("[1, 2"));
	return root;
}

int main(int argc, char **argv)
{
	static char text[1 << 16];
	cJSON *last = build();

	for (int i = 1; i < argc; i++) {
		FILE *file = fopen(argv[i], "r");
		cJSON *next, *patches, *merged;

		text[fread(text, 1, sizeof(text) - 1, file)] = 0;
		cJSON_Minify(text);
		next = cJSON_Parse(text);
		puts(cJSON_PrintBuffered(next, 16, 1));
		patches = cJSONUtils_GeneratePatches(last, next);
		merged = cJSONUtils_GenerateMergePatch(last, next);
		show(cJSONUtils_MergePatch(cJSON_Duplicate(last, 1), merged));
		printf("%d\n", cJSONUtils_ApplyPatches(last, patches));
		printf("%d\n", cJSON_Compare(last, next, 1));
		cJSON_Delete(patches);
		cJSON_Delete(last);
		last = next;
	}
	return 0;
}
