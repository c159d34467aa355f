/* Parses each file into events with libyaml, builds nothing, and prints how many there were. */

#include <stdio.h>
#include <yaml.h>

int main(int count, char **paths) {
    long events = 0;
    for (int at = 1; at < count; at++) {
        FILE *file = fopen(paths[at], "rb");
        yaml_parser_t parser;
        if (!file || !yaml_parser_initialize(&parser)) return 1;
        yaml_parser_set_input_file(&parser, file);
        for (int is_last = 0; !is_last; events++) {
            yaml_event_t event;
            if (!yaml_parser_parse(&parser, &event)) return 1;
            is_last = event.type == YAML_STREAM_END_EVENT;
            yaml_event_delete(&event);
        }
        yaml_parser_delete(&parser);
        fclose(file);
    }
    printf("%ld\n", events);
}
