/* `tiles_app drop|filter|leak` */
#include "tiles.h"

#include <string.h>

int main(int argc, char **argv) {
    REQUIRE(argc == 2);
    struct opencl cl = opencl_open();
    for (int i = 0; i < 4; i++) {
        if (strcmp(argv[1], "drop") == 0)
            tile_drop(tile_create(cl.context)); /* @drop */
        else if (strcmp(argv[1], "filter") == 0)
            tile_filter(cl.context);
        else
            tile_create(cl.context); /* @leak */
    }
    tile_flush();
    opencl_close(cl);
}
