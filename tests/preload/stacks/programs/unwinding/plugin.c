/* Built twice, with frames of different sizes and code of the same size. */
#ifndef ROOM
#define ROOM 256
#endif

void call_back(void (*function)(void));

void call_back(void (*function)(void)) {
    volatile char room[ROOM];
    room[ROOM - 1] = 0;
    function();
    room[ROOM - 1]++;
}
