;;;; Counting calls. Each thread grows its own tree of calling contexts. At every entry and exit
;;;; the time and the bytes since the previous one go to the node that was running.

(in-package #:lisp-perf-calls)

(defconstant +node-limit+ 100000
  "Past this many nodes in a thread, a new context keeps only its caller.")
(defconstant +lane-limit+ 32
  "Past this many lanes, a new thread takes over the lane of one that has ended.")

(defstruct (callee (:constructor make-callee (name id)))
  (name nil :read-only t)
  (id 0 :type fixnum :read-only t))

(defstruct node
  "The calls of CALLEE in one context. The roots have no parent."
  (callee nil :type (or null callee) :read-only t)
  (parent nil :type (or null node) :read-only t)
  ;; How many different functions the path from the root holds.
  (variety 0 :type fixnum :read-only t)
  ;; Where calls from here lead: a hash table with open addressing, at most half full.
  (links (vector nil) :type simple-vector)
  (calls 0 :type fixnum)
  (calls-made 0 :type fixnum)
  (time 0 :type fixnum)
  (bytes 0 :type fixnum))

(defstruct (counter (:include lane) (:constructor make-counter (&aux (root (make-node))
                                                                     (running root))))
  (root nil :type node :read-only t)
  (running nil :type node)
  ;; The OWN-FRAME of the innermost wrapper that waits for its call to end.
  (frame 0 :type fixnum)
  ;; The root of the contexts that were cut short, once there are any.
  (cut-root nil :type (or null node))
  ;; All nodes but the roots, newest first.
  (nodes '() :type list)
  (node-count 0 :type fixnum)
  (last-time 0 :type fixnum)
  (last-bytes 0 :type fixnum))

(defun counter-for-new-thread (lanes)
  (let ((finished (and (>= (length (all-lanes lanes)) +lane-limit+)
                       (first (finished-lanes lanes)))))
    (cond (finished (setf (lane-thread finished) (current-thread)
                          (lane-name finished) "several threads"
                          (counter-running finished) (counter-root finished)
                          (counter-frame finished) 0)
                    finished)
          (t (make-counter)))))

(defvar *counters* (make-lanes #'counter-for-new-thread))

;;; The tree

(declaim (inline link-slot find-link))
(defun link-slot (links callee)
  (declare (simple-vector links) (type callee callee) #.*hot-path*)
  (let ((mask (1- (length links))))
    (do ((slot (logand (callee-id callee) mask) (logand (1+ slot) mask)))
        ((let ((node (svref links slot)))
           (or (null node) (eq (node-callee node) callee)))
         slot)
      (declare (fixnum slot)))))

(defun find-link (node callee)
  (declare #.*hot-path*)
  (let ((links (node-links node)))
    (svref links (link-slot links callee))))

(defun add-link (from to)
  (let* ((targets (cons to (remove nil (coerce (node-links from) 'list))))
         (links (make-array (ash 2 (integer-length (1- (length targets)))) :initial-element nil)))
    (dolist (target targets)
      (setf (svref links (link-slot links (node-callee target))) target))
    (setf (node-links from) links)
    to))

(defun find-ancestor (node test)
  "The nearest of NODE and its ancestors, the root apart, that satisfies TEST."
  (loop for ancestor = node then (node-parent ancestor)
        while (node-parent ancestor)
        when (funcall test ancestor) return ancestor))

(defun node-caller (node)
  (node-callee (node-parent node)))

(defun on-path-p (callee node)
  (find-ancestor node (lambda (ancestor) (eq (node-callee ancestor) callee))))

(defun add-node (counter parent callee)
  (let ((node (make-node :callee callee :parent parent
                         :variety (+ (node-variety parent) (if (on-path-p callee parent) 0 1)))))
    (incf (counter-node-count counter))
    (push node (counter-nodes counter))
    node))

(defun recurring-node (parent callee)
  "An ancestor that can stand for the call of CALLEE by PARENT, so that recursion does not deepen
the tree. It has the same caller and the same functions on its path, so no sum changes."
  (find-ancestor parent (lambda (ancestor)
                          (and (eq (node-callee ancestor) callee)
                               (eq (node-caller ancestor) (node-callee parent))
                               (= (node-variety ancestor) (node-variety parent))))))

(defun cut-node (counter caller callee)
  "The node for all calls of CALLEE by CALLER that the tree has no room for."
  (flet ((child (parent callee)
           (or (find-link parent callee) (add-link parent (add-node counter parent callee)))))
    (unless (counter-cut-root counter)
      (setf (counter-cut-root counter) (make-node)))
    (child (child (counter-cut-root counter) caller) callee)))

(declaim (ftype (function (counter node callee) (values node &optional)) link-callee))
(defun link-callee (counter parent callee)
  (with-wrappers-suspended
    (let ((node (cond ((recurring-node parent callee))
                      ((and (node-parent parent) (>= (counter-node-count counter) +node-limit+))
                       (cut-node counter (node-callee parent) callee))
                      (t (add-node counter parent callee)))))
      (or (find-link parent callee) (add-link parent node))
      ;; Growing the tree is nobody's cost.
      (setf (counter-last-bytes counter) (thread-bytes)
            (counter-last-time counter) (clock))
      node)))

;;; The wrapper

(declaim (inline switch-to))
(defun switch-to (counter node)
  "Charges the running node, and makes NODE the running one."
  (declare (type counter counter) #.*hot-path*)
  (let ((running (counter-running counter))
        (time (clock))
        (bytes (thread-bytes)))
    (incf (node-time running) (the fixnum (- time (counter-last-time counter))))
    (incf (node-bytes running) (max 0 (the fixnum (- bytes (counter-last-bytes counter)))))
    (setf (counter-last-time counter) time
          (counter-last-bytes counter) bytes
          (counter-running counter) node)))

(defun make-counting-wrapper (callee lanes)
  (declare (type callee callee) (type lanes lanes))
  (lambda (function &rest arguments)
    (declare (function function) (dynamic-extent arguments) #.*hot-path*)
    (if *suspended*
        (apply function arguments)
        (let* ((counter (current-lane lanes))
               (caller (counter-running counter))
               (frame (counter-frame counter))
               (node (or (find-link caller callee)
                         (progn (switch-to counter caller)
                                (link-callee counter caller callee)))))
          (incf (node-calls node))
          (incf (node-calls-made caller))
          (cond ((called-by-frame-p frame)
                 ;; A tail call stays one. It ends when the call that the other wrapper awaits does.
                 (switch-to counter node)
                 (apply function arguments))
                (t (unwind-protect (progn (setf (counter-frame counter) (own-frame))
                                          (switch-to counter node)
                                          (apply function arguments))
                     (switch-to counter caller)
                     (setf (counter-frame counter) frame))))))))

;;; Calibration

(defstruct overhead
  "What one wrapped call adds to the time and the bytes of the callee, and of its caller."
  callee-time caller-time callee-bytes caller-bytes)

(defvar *overhead* nil)

(declaim (notinline calibration-callee calibration-caller))
(defun calibration-callee (argument)
  argument)

(defun calibration-caller (calls)
  (dotimes (index (the fixnum calls))
    (funcall 'calibration-callee index)))

(defun call-with-calibration-wrappers (lanes function)
  (let ((names '(calibration-caller calibration-callee)))
    (unwind-protect
         (loop for name in names
               for id from 0
               do (wrap name 'profile (make-counting-wrapper (make-callee name id) lanes))
               finally (let ((*suspended* nil)) (funcall function)))
      (dolist (name names)
        (unwrap name 'profile)))))

(defun measure-overhead (calls)
  (let ((lanes (make-lanes #'counter-for-new-thread))
        (bare-time (let ((start (clock)))
                     (calibration-caller calls)
                     (- (clock) start))))
    (call-with-calibration-wrappers lanes (lambda () (funcall 'calibration-caller calls)))
    (destructuring-bind (callee caller) (counter-nodes (first (all-lanes lanes)))
      (list (/ (node-time callee) calls) (/ (max 0 (- (node-time caller) bare-time)) calls)
            (floor (node-bytes callee) calls) (floor (node-bytes caller) calls)))))

(defun calibrate ()
  "Takes the median of many short rounds, as some are interrupted."
  (let ((rounds (loop repeat 21 collect (measure-overhead 500))))
    (flet ((median (key) (nth 10 (sort (mapcar key rounds) #'<))))
      (make-overhead :callee-time (median #'first) :caller-time (median #'second)
                     :callee-bytes (median #'third) :caller-bytes (median #'fourth)))))

;;; Choosing functions

(defvar *lock* (make-lock "lisp-perf call counts"))
(defvar *callees* (make-hash-table :test #'equal)
  "Each name that has ever been profiled, and its callee.")
(defvar *profiled* '())

(declaim (ftype (function (list) (values list &optional)) profile-names)
         (ftype (function (&optional list) (values list &optional)) unprofile-names)
         (ftype (function () *) reset-counts last-call-time))

(defun ensure-callee (name)
  (or (gethash name *callees*)
      (setf (gethash name *callees*) (make-callee name (hash-table-count *callees*)))))

(defun profile-name (name)
  (if (or (wrapped-p name 'profile)
          (wrap name 'profile (make-counting-wrapper (ensure-callee name) *counters*)))
      (pushnew name *profiled* :test #'equal)
      (caution 'profiler-warning "~s is not counted: ~a cannot wrap it."
               name (lisp-implementation-type))))

(defun profile-names (designators)
  "Like PROFILE, for a list that is computed."
  (with-wrappers-suspended
    (with-lock (*lock*)
      (let ((names (designated-names designators)))
        (when names
          (count-bytes-exactly t)
          (unless *profiled*
            (setf *overhead* (calibrate)))
          (mapc #'profile-name names)))
      (reverse *profiled*))))

(defun unprofile-names (&optional designators)
  "Like UNPROFILE, for a list that is computed."
  (with-wrappers-suspended
    (with-lock (*lock*)
      (flet ((profiled-p (name) (member name *profiled* :test #'equal)))
        (dolist (name (if designators
                          (append (remove-if-not #'profiled-p designators)
                                  (designated-names (remove-if #'profiled-p designators)))
                          *profiled*))
          (unwrap name 'profile)
          (setf *profiled* (remove name *profiled* :test #'equal))))
      (unless *profiled*
        (count-bytes-exactly nil))
      (reverse *profiled*))))

(defmacro profile (&rest names)
  "Counts the calls of functions from now on, and returns the names of all that are counted.
NAMES are not evaluated. Each is a function's name, or a package's for all of its functions."
  `(profile-names ',names))

(defmacro unprofile (&rest names)
  "Stops counting the calls of NAMES, as for PROFILE, or of all functions. The counts are kept."
  `(unprofile-names ',names))

(defun reset-counts ()
  (clear-lanes *counters*))

(defun last-call-time ()
  "When a counted call last began or ended, by CLOCK, or NIL if none has."
  (let ((counters (remove nil (all-lanes *counters*) :key #'counter-nodes)))
    (and counters (reduce #'max counters :key #'counter-last-time))))
