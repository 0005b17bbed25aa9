;;;; Writes version 1 of the format in docs/saved-profiles.md.

(in-package #:lisp-perf-saved)

(defun make-table ()
  (make-array 16 :adjustable t :fill-pointer 0))

(defstruct (document (:constructor make-document (event unit counts duration)))
  "A profile in the making. EVENT, UNIT and COUNTS are the strings of those fields."
  event unit counts duration
  (notes '())
  (threads (make-table))
  (functions (make-table))
  (frames (make-table))
  (stacks (make-table))
  (tallies (make-table))
  (spans (make-table))
  (function-indexes (make-hash-table :test #'equal))
  (name-indexes (make-hash-table :test #'equal))
  (frame-indexes (make-hash-table :test #'equal))
  (stack-indexes (make-hash-table :test #'equal)))

(declaim (ftype (function (document string) *) add-thread add-note)
         (ftype (function (document string &key (:kind t)) *) add-function)
         (ftype (function (document t) *) add-named-function)
         (ftype (function (document (or null fixnum) fixnum) *) add-stack)
         (ftype (function (document fixnum fixnum integer integer) *) add-tally)
         (ftype (function (document fixnum fixnum fixnum integer integer) *) add-span)
         (ftype (function (document) (values string &optional)) document-text))

(defun intern-row (row table indexes)
  (or (gethash row indexes)
      (setf (gethash row indexes) (vector-push-extend row table))))

(defun add-thread (document name)
  (vector-push-extend name (document-threads document)))

(defun add-function (document name &key kind)
  (intern-row (list name (or kind :lisp))
              (document-functions document) (document-function-indexes document)))

(defun add-named-function (document name)
  "NAME is a function name, which is printed only the first time."
  (or (gethash name (document-name-indexes document))
      (setf (gethash name (document-name-indexes document))
            (add-function document (lisp-perf-agent:frame-name name)))))

(defun add-stack (document parent function)
  "The index of the stack in which the stack PARENT, or NIL, calls FUNCTION."
  (intern-row (list (or parent -1)
                    (intern-row (list function)
                                (document-frames document) (document-frame-indexes document)))
              (document-stacks document) (document-stack-indexes document)))

(defun add-tally (document stack thread count weight)
  (vector-push-extend (list stack thread count weight) (document-tallies document)))

(defun add-span (document thread function depth start end)
  (vector-push-extend (list thread function depth start end) (document-spans document)))

(defun add-note (document text)
  (pushnew text (document-notes document) :test #'string=))

;;; JSON. A vector is an array, and a property list an object. The text is ASCII.

(defun write-json-character (code out)
  (cond ((or (zerop code) (<= #xd800 code #xdfff)) (write-string "\\ufffd" out))
        ((> code #xffff)
         (multiple-value-bind (high low) (floor (- code #x10000) #x400)
           (format out "\\u~x\\u~x" (+ #xd800 high) (+ #xdc00 low))))
        ((and (<= 32 code 126) (not (find (code-char code) "\"\\<")))
         (write-char (code-char code) out))
        (t (format out "\\u~4,'0x" code))))

(defun write-json (value out)
  (etypecase value
    (integer (princ value out))
    (keyword (write-json (string-downcase value) out))
    (string (write-char #\" out)
     (loop for character across value do (write-json-character (char-code character) out))
     (write-char #\" out))
    (vector (write-char #\[ out)
     (dotimes (index (length value))
       (unless (zerop index) (write-char #\, out))
       (write-json (aref value index) out))
     (write-char #\] out))
    (list (write-char #\{ out)
     (loop for (key item . more) on value by #'cddr
           do (write-json key out)
              (write-char #\: out)
              (write-json item out)
              (when more (write-char #\, out)))
     (write-char #\} out))))

(defun columns (rows &rest keys)
  (loop for key in keys
        for index from 0
        append (list key (map 'vector (lambda (row) (nth index row)) rows))))

(defun indexes (table)
  (coerce (loop for index below (length table) collect index) 'vector))

(defun milliseconds-since-1970 ()
  (* 1000 (- (get-universal-time) (encode-universal-time 0 0 0 1 1 1970 0))))

(defun document-fields (document)
  (with-accessors ((threads document-threads) (functions document-functions)
                   (tallies document-tallies) (duration document-duration)) document
    (list :format "lisp-perf" :version 1
          :events (vector (list :name (document-event document) :unit (document-unit document)
                                :samples (reduce #'+ tallies :key #'third) :lost 0))
          :counts (document-counts document)
          :implementation (format nil "~a ~a"
                                  (lisp-implementation-type) (lisp-implementation-version))
          :started (- (milliseconds-since-1970) (round duration 1000000))
          :duration duration
          :notes (coerce (reverse (document-notes document)) 'vector)
          :threads (map 'vector
                        (lambda (name index)
                          (list :pid (lisp-perf-agent:process-id) :tid (1+ index) :name name))
                        threads (indexes threads))
          :functions (map 'vector (lambda (row) (mapcan #'list '(:name :kind) row)) functions)
          :frames (columns (document-frames document) :function)
          :stacks (columns (document-stacks document) :parent :frame)
          :tallies (columns tallies :stack :thread :count :weight)
          :spans (columns (document-spans document) :thread :function :depth :start :end))))

(defun document-text (document)
  (with-standard-io-syntax
    (let ((*print-readably* nil))
      (with-output-to-string (out nil :element-type 'base-char)
        (write-json (document-fields document) out)
        (terpri out)))))
