/* The roots of an SBCL's heap, and their names. */
#pragma once

#include "symbols/sbcl/graph.h"

/*
 * Gives CENSUS its roots, and GRAPH their references. They are in an order that does not depend on
 * addresses, with the user's variables first.
 */
void roots_find(struct sbcl_graph *graph, struct census *census);
