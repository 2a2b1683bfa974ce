/* Where libgpuleak.so is, and how to name it in LD_PRELOAD. Each result is to be freed. */
#pragma once

#define LIBRARY_NAME "libgpuleak.so"

/* The library that belongs with this program: beside it, or under its prefix. NULL if none is. */
char *library_find(void);

/* LD_PRELOAD has no way to quote a space, a colon or a dollar. For a path with one, this gives
 * another, through a link in a private folder. The link stays, for descendants that outlive us.
 * Returns NULL if it cannot be made. */
char *library_preload_name(const char *library);

/* Both in one, with a complaint if it gives NULL. */
char *library_to_preload(void);
