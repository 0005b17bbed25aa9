;;;; The table of the code that may yet move or be freed.

(in-package #:lisp-perf-agent)

(defstruct (piece (:copier nil) (:predicate nil))
  "A piece of code that may yet move or be freed, as the journal last saw it."
  (address 0 :type address)
  (first-index 0 :type index)
  (ranges '() :type list)
  (file nil :type (or null string)))

(defstruct (piece-table (:conc-name table-) (:copier nil) (:predicate nil))
  "The pieces, each with a weak reference to its code and the mark that this last had. Those are
kept apart, so that the search for changes after each collection reads little memory."
  (count 0 :type index)
  (pieces (vector) :type simple-vector)
  (references (vector) :type simple-vector)
  (marks (vector) :type simple-vector))

(declaim (ftype (function (piece-table piece t) *) add-piece))
(defun add-piece (table piece code)
  (let ((count (table-count table))
        (reference (make-weak-reference code)))
    (when (= count (length (table-pieces table)))
      (flet ((grown (vector) (replace (make-array (* 2 (+ count 32)) :initial-element 0) vector)))
        (setf (table-pieces table) (grown (table-pieces table))
              (table-references table) (grown (table-references table))
              (table-marks table) (grown (table-marks table)))))
    (setf (svref (table-pieces table) count) piece
          (svref (table-references table) count) reference
          (svref (table-marks table) count) (reference-mark reference)
          (table-count table) (1+ count))))

(declaim (ftype (function (piece-table index) *) remove-piece))
(defun remove-piece (table index)
  "The last piece takes the place of the one at INDEX."
  (let ((last (decf (table-count table))))
    (flet ((close-gap (vector)
             (setf (svref vector index) (svref vector last)
                   (svref vector last) 0)))
      (close-gap (table-pieces table))
      (close-gap (table-references table))
      (close-gap (table-marks table)))))
