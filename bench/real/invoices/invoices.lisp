(defpackage #:invoices
  (:use #:common-lisp)
  (:export #:parse-item #:total))
(in-package #:invoices)

(defun parse-item (line)
  "The count, name and price in cents of a line such as \"3 x bolt at 1.25\", or NIL."
  (cl-ppcre:register-groups-bind ((#'parse-integer count) name (#'parse-integer whole cents))
      ("^(\\d+) x (.+) at (\\d+)\\.(\\d\\d)$" line)
    (list count name (+ (* 100 whole) cents))))

(defun total (text)
  "The sum in cents of the items in TEXT, which has one on each line."
  (loop for line in (split-sequence:split-sequence #\Newline text)
        sum (alexandria:if-let (item (parse-item line))
              (* (first item) (third item))
              0)))
