# awk -v name=NAME -f join-lisp.awk lisp-perf.asd prints the files of the system lisp-perf/NAME, or
# NAME, as one. A file with :if-feature becomes one form, so it must be in the package of the file
# before it.

/^\(defsystem / { is_chosen = $2 ~ "[\"/]" name "\"$" }

is_chosen && /\(:file "/ {
    split($0, quoted, "\"")
    path = FILENAME
    sub(/[^\/]*$/, quoted[2] ".lisp", path)
    feature = quoted[3]
    has_feature = sub(/^ :if-feature /, "", feature)
    while (gsub(/\)/, ")", feature) > gsub(/\(/, "(", feature))
        sub(/\)[^)]*$/, "", feature)
    if (has_feature)
        print "#+" feature " (progn"
    while ((status = getline line <path) > 0)
        print line
    if (status < 0)
        exit 1
    if (has_feature)
        print ")"
}
