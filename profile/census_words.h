/* What marks a profile as the census of a heap, and the frames in it that are no root and no type.
 */
#pragma once

#define EVENT_HEAP "heap"

#define NAME_GARBAGE "[garbage]"
#define NAME_SHARED "[shared]" /* above the frame that names some of the roots */
#define NAME_SMALL_ROOTS "[small roots]"
#define NAME_IMAGE "[image]"
#define NAME_UNPLACED "[unplaced]"

/* Notes that start like this are facts for the summary, and no warnings. */
#define NOTE_MEMORY "Memory: "
