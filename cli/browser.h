/* Showing a file to the user. */
#pragma once

/* Starts $BROWSER, or else xdg-open, apart from us and with no shell. Else prints the full path. */
void browser_open(const char *path);
