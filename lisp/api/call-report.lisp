;;;; Call counts as lists, as tables and as a saved profile.

(in-package #:lisp-perf-calls)

(defparameter *count-formats* '(:flat :callers :callees :graph)
  "The formats that PRINT-COUNTS knows.")

(declaim (ftype (function () (values list list &optional)) call-counts)
         (ftype (function (symbol t) *) print-counts)
         (ftype (function () (values string &optional)) counts-document))

;;; Sums

(defun less-overhead (amount node in-callee in-caller)
  (max 0 (round (- amount (* (node-calls node) in-callee) (* (node-calls-made node) in-caller)))))

(defun own-time (node)
  (less-overhead (node-time node) node
                 (overhead-callee-time *overhead*) (overhead-caller-time *overhead*)))

(defun own-bytes (node)
  (less-overhead (node-bytes node) node
                 (overhead-callee-bytes *overhead*) (overhead-caller-bytes *overhead*)))

(defun subtree-sums (nodes key)
  "A table of the sum of KEY over each node's subtree. NODES has children before parents."
  (let ((sums (make-hash-table :test #'eq)))
    (dolist (node nodes sums)
      (incf (gethash (node-parent node) sums 0)
            (incf (gethash node sums 0) (funcall key node))))))

(defun heavier-p (sums other-sums)
  "Compares own time, and then calls."
  (if (= (second sums) (second other-sums))
      (> (first sums) (first other-sums))
      (> (second sums) (second other-sums))))

(defun node-edge (node)
  (cons (node-callee node) (node-caller node)))

(defun sum-nodes (nodes key)
  "Returns (KEY . SUMS) for each value of KEY among NODES, the most time first. The sums are calls,
own and total time, and own and total bytes."
  (let ((times (subtree-sums nodes #'own-time))
        (bytes (subtree-sums nodes #'own-bytes))
        (groups (make-hash-table :test #'equal)))
    (dolist (node nodes)
      (let* ((group (funcall key node))
             ;; A recursive call's total is part of the outermost one's.
             (outermost (not (find-ancestor (node-parent node)
                                            (lambda (other) (equal group (funcall key other)))))))
        (setf (gethash group groups)
              (mapcar #'+
                      (gethash group groups '(0 0 0 0 0))
                      (list (node-calls node)
                            (own-time node) (if outermost (gethash node times) 0)
                            (own-bytes node) (if outermost (gethash node bytes) 0))))))
    (sort (loop for group being the hash-keys of groups using (hash-value sums)
                when (plusp (first sums)) collect (cons group sums))
          #'heavier-p :key #'rest)))

(defun sums-properties (sums)
  (destructuring-bind (calls time total-time bytes total-bytes) sums
    (list :calls calls :seconds (/ time 1d9) :total-seconds (/ total-time 1d9)
          :bytes bytes :total-bytes total-bytes)))

(defun call-counts ()
  "Returns two lists of property lists, the most time first: one for each function that was called,
and one for each function and caller. The properties are :NAME, :CALLS, :SECONDS and :BYTES, which
leave out counted callees, and :TOTAL-SECONDS and :TOTAL-BYTES, which include them. The second list
also has :CALLER, which is NIL for calls from outside any counted function."
  (with-wrappers-suspended
    (let ((nodes (loop for counter in (all-lanes *counters*) append (counter-nodes counter))))
      (values (loop for (callee . sums) in (sum-nodes nodes #'node-callee)
                    collect (list* :name (callee-name callee) (sums-properties sums)))
              (loop for ((callee . caller) . sums) in (sum-nodes nodes #'node-edge)
                    collect (list* :name (callee-name callee)
                                   :caller (and caller (callee-name caller))
                                   (sums-properties sums)))))))

(defun count-notes ()
  (append (when (some #'counter-cut-root (all-lanes *counters*))
            (list (format nil "A thread had more than ~:d calling contexts. Calls, own time and ~
                               callers are still exact, but totals are too low." +node-limit+)))
          (loop for name in *profiled*
                unless (wrapped-p name 'profile)
                  collect (format nil "~a lost its wrapper when it was undefined or defined anew. ~
                                       Give it to PROFILE again." (name-text name)))))

;;; Tables

(defun label (name)
  (if name
      (substitute-if-not #\Space #'graphic-char-p (name-text name))
      "[top level]"))

(defparameter *figure-titles* '("Calls" "%time" "Sec/Call" "Seconds" "Total" "Bytes"))

(defun figures (entry all-seconds)
  (destructuring-bind (&key calls seconds total-seconds bytes &allow-other-keys) entry
    (list (format nil "~d" calls)
          (format nil "~,1f" (if (plusp all-seconds) (/ (* 100 seconds) all-seconds) 0))
          (format nil "~,9f" (/ seconds calls))
          (format nil "~,6f" seconds)
          (format nil "~,6f" total-seconds)
          (format nil "~d" bytes))))

(defun print-table (name-titles rows stream)
  "Prints ROWS, each a list of names and then figures, or NIL for an empty line."
  (let* ((rows (cons (append name-titles *figure-titles*) rows))
         (widths (reduce (lambda (widths row) (mapcar #'max widths (mapcar #'length row)))
                         (remove nil rows) :initial-value (mapcar #'length (first rows)))))
    (fresh-line stream)
    (dolist (row rows)
      (loop for cell in row
            for width in widths
            for column from 0
            do (format stream (if (< column (length name-titles)) "~va  " "  ~v@a") width cell))
      (terpri stream))))

(defun edges-with (key function edges)
  (remove (getf function :name) edges :key (lambda (edge) (getf edge key)) :test-not #'equal))

(defun edge-rows (functions edges own-key other-key all-seconds)
  (loop for function in functions
        append (loop for edge in (edges-with own-key function edges)
                     collect (list* (label (getf edge own-key)) (label (getf edge other-key))
                                    (figures edge all-seconds)))))

(defun graph-rows (functions edges all-seconds)
  (flet ((rows (prefix key entries)
           (loop for entry in entries
                 collect (cons (concatenate 'string prefix (label (getf entry key)))
                               (figures entry all-seconds)))))
    (loop for function in functions
          append `(()
                   ,@(rows "    from " :caller (edges-with :name function edges))
                   ,@(rows "" :name (list function))
                   ,@(rows "    to   " :name (edges-with :caller function edges))))))

(defun print-counts (format stream)
  (multiple-value-bind (functions edges) (call-counts)
    (let ((seconds (loop for function in functions sum (getf function :seconds))))
      (ecase format
        (:flat (print-table '("Function")
                            (loop for function in functions
                                  collect (cons (label (getf function :name))
                                                (figures function seconds)))
                            stream))
        (:callers (print-table '("Function" "Caller")
                               (edge-rows functions edges :name :caller seconds) stream))
        (:callees (print-table '("Function" "Callee")
                               (edge-rows functions edges :caller :name seconds) stream))
        (:graph (print-table '("Function") (graph-rows functions edges seconds) stream))))
    (format stream "~{~%Note: ~a~%~}" (count-notes))))

;;; As a saved profile

(defun add-counter (document counter)
  (let ((thread (add-thread document (lane-name counter)))
        (nodes (reverse (counter-nodes counter)))
        (stacks (make-hash-table :test #'eq)))
    (when (counter-cut-root counter)
      (setf (gethash (counter-cut-root counter) stacks)
            (add-stack document nil (add-function document "[truncated]" :kind :unknown))))
    (dolist (node nodes)
      (let ((stack (add-stack document (gethash (node-parent node) stacks)
                              (add-named-function document (callee-name (node-callee node))))))
        (setf (gethash node stacks) stack)
        (when (plusp (node-calls node))
          (add-tally document stack thread (node-calls node) (own-time node)))))))

(defun counts-document ()
  "The counts so far, as the text of a saved profile."
  (with-wrappers-suspended
    (let ((document (make-document "calls" "nanoseconds" "calls" 0)))
      (dolist (counter (all-lanes *counters*))
        (add-counter document counter))
      (dolist (note (count-notes))
        (add-note document note))
      (document-text document))))
