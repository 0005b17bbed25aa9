/* What a profile must not give away. */
#pragma once

/*
 * COMMAND is a command line as text_shell_command writes it. Returns its program and the Lisp files
 * and core that it loads, with their options, in the same syntax. The caller frees the result.
 */
char *privacy_short_command(const char *command);

/*
 * SBCL may name a top-level form by its text. Returns such a NAME with *** in each string, which
 * the caller frees; or NULL for any other.
 */
char *privacy_mask_literals(const char *name);
