;;;; The stacks of allocation samples on SBCL. They are recorded inside the allocator, so they go
;;;; into a tree whose room is set aside beforehand. A frame is a code object and an offset, which
;;;; stays right when the collector moves the code and keeps it from being freed.

(in-package #:lisp-perf-host)

(defconstant +tree-size+ (expt 2 18))
(defconstant +no-node+ -1)
(defconstant +lost-node+ 1 "Takes the samples that the tree has no room for.")

(defstruct (tree (:copier nil))
  (lock nil)
  (size 0 :type fixnum)
  ;; A node's place is a thread at a root, a code object, :TRUNCATED, :LOST, or NIL for foreign
  ;; code, whose offset is the address.
  (places (make-array +tree-size+ :initial-element nil) :type simple-vector)
  (offsets (fixnums +tree-size+) :type fixnums)
  (parents (fixnums +tree-size+) :type fixnums)
  (counts (fixnums +tree-size+) :type fixnums)
  (bytes (fixnums +tree-size+) :type fixnums)
  ;; A hash table with open addressing, of nodes plus one.
  (slots (make-array (* 2 +tree-size+) :element-type '(unsigned-byte 32) :initial-element 0)
   :type (simple-array (unsigned-byte 32) (*)))
  ;; The stack being recorded, from the innermost frame; and the nodes of earlier ones, by depth.
  (addresses (fixnums +depth-limit+) :type fixnums)
  (recent (fixnums +depth-limit+) :type fixnums)
  (find-code (sb:find-dynamic-foreign-symbol-address "component_ptr_from_pc") :type address))

(declaim (ftype (function (tree fixnum t address) (values fixnum &optional)) tree-child))
(defun tree-child (tree parent place offset)
  "The node under PARENT for that place, or +LOST-NODE+ if it is new and the tree is full."
  (declare #.*hot-path*)
  (let* ((slots (tree-slots tree))
         (mask (1- (length slots)))
         (hash (* (logand (+ (* (logand parent #xfffff) 8191) (logand offset #xffffff)) #xfffffff)
                  2654435761)))
    (do ((slot (logand (ash hash -13) mask) (logand (1+ slot) mask)))
        (nil)
      (let ((node (1- (aref slots slot))))
        (cond ((/= node +no-node+)
               (when (and (= (aref (tree-parents tree) node) parent)
                          (= (aref (tree-offsets tree) node) offset)
                          (eq (svref (tree-places tree) node) place))
                 (return node)))
              ((= (tree-size tree) +tree-size+) (return +lost-node+))
              (t (let ((new (tree-size tree)))
                   (setf (aref (tree-parents tree) new) parent
                         (aref (tree-offsets tree) new) offset
                         (svref (tree-places tree) new) place
                         (aref slots slot) (1+ new)
                         (tree-size tree) (1+ new))
                   (return new))))))))

(declaim (inline place-address))
(defun place-address (place)
  (if (sb:code-component-p place)
      (ldb (byte 56 0) (sb-sys:sap-int (sb:code-instructions place)))
      0))

(declaim (ftype (function (tree fixnum address fixnum) (values fixnum &optional)) frame-node))
(defun frame-node (tree parent address depth)
  (declare #.*hot-path* (optimize (sb-c:alien-funcall-saves-fp-and-pc 0)))
  ;; Finding the code is slow, and most frames are those of the sample before.
  (let ((recent (aref (tree-recent tree) depth)))
    (if (and (= (aref (tree-parents tree) recent) parent)
             (= address (+ (place-address (svref (tree-places tree) recent))
                           (the address (aref (tree-offsets tree) recent)))))
        recent
        (let* ((base (sb-alien:alien-funcall
                      (sb-alien:sap-alien (sb-sys:int-sap (tree-find-code tree))
                                          (function sb-alien:unsigned sb-alien:unsigned))
                      address))
               (code (and (/= base 0)
                          (sb:%make-lisp-obj (logior base sb:other-pointer-lowtag))))
               (place (and (>= address (place-address code)) code)))
          (setf (aref (tree-recent tree) depth)
                (tree-child tree parent place (- address (place-address place))))))))

(defun record-sample (tree frame samples bytes)
  (declare (type tree tree) (type address frame bytes) (fixnum samples)
           #.*hot-path* (optimize (sb-c:alien-funcall-saves-fp-and-pc 0)))
  (take-spin-lock (tree-lock tree))
  (let* ((depth (gather-addresses (tree-addresses tree) frame))
         (node (tree-child tree +no-node+ sb-thread:*current-thread* 0)))
    (when (and (/= node +lost-node+) (or (zerop depth) (= depth +depth-limit+)))
      (setf node (tree-child tree node :truncated 0)))
    (loop for level of-type fixnum below depth
          until (= node +lost-node+)
          do (setf node
                   (frame-node tree node (aref (tree-addresses tree) (- depth level 1)) level)))
    (incf (aref (tree-counts tree) node) samples)
    (incf (aref (tree-bytes tree) node) bytes))
  (setf (tree-lock tree) nil))

;;; Naming

(defun describe-foreign (address)
  (let ((name (sb:sap-foreign-symbol (sb-sys:int-sap address))))
    (if name
        (list :name name :kind :foreign)
        (list :name "[unknown]" :kind :unknown))))

(defun rejoining-offset (code offset)
  "SBCL calls its allocator from detours at the end of the code, which belong to no form. If OFFSET
is the return address in one, gives the offset to which that jumps back, and otherwise OFFSET."
  (sb-sys:with-pinned-objects (code)
    (let ((sap (sb:code-instructions code))
          (at offset))
      (labels ((octet (index)
                 (if (< -1 index (sb:%code-text-size code)) (sb-sys:sap-ref-8 sap index) 0))
               (skip (from to length)
                 (let ((prefix (if (<= #x40 (octet at) #x41) 1 0)))
                   (and (<= from (octet (+ at prefix)) to) (incf at (+ prefix length))))))
        (let ((target (and (/= (octet at) #x5d)
                           (skip #x58 #x5f 1) ; POP, and perhaps OR
                           (or (skip #x80 #x80 3) (skip #x0c #x0c 2) t)
                           (case (octet at)
                             (#xe9 (+ at 5 (sb-sys:signed-sap-ref-32 sap (1+ at))))
                             (#xeb (+ at 2 (sb-sys:signed-sap-ref-8 sap (1+ at))))))))
          (if (and target (< 0 target offset)) target offset))))))

(defun describe-source (ranges offset)
  "The place of the byte at OFFSET and of its function's definition, as the agent gives them."
  (let ((range (find offset ranges :key #'lisp-perf-agent::range-offset :test #'>= :from-end t)))
    (when range
      (let ((date (lisp-perf-agent::range-date range)))
        (list :definition (list (lisp-perf-agent::range-toplevel range)
                                (lisp-perf-agent::range-form range)
                                (lisp-perf-agent::range-extent range)
                                (max 0 (- (or date 0) (encode-universal-time 0 0 0 1 1 1970 0))))
              :place (rest (find (- offset (lisp-perf-agent::range-offset range))
                                 (lisp-perf-agent::range-places range)
                                 :key #'first :test #'>= :from-end t)))))))

(defun describe-lisp (code offset sources)
  "SOURCES keeps the ranges and the file of each piece of code."
  (destructuring-bind (&optional ranges file)
      (or (gethash code sources)
          (setf (gethash code sources)
                (ignore-errors (multiple-value-list (lisp-perf-agent::code-ranges code t)))))
    ;; A return address may be the first byte of the next function.
    (list* :name (lisp-perf-agent:frame-name
                  (sb:debug-fun-name (sb:debug-fun-from-pc code (max 0 (1- offset)))))
           :file file
           (describe-source ranges (1- (rejoining-offset code offset))))))

(defun describe-place (place offset sources)
  (etypecase place
    (null (describe-foreign offset))
    (keyword (list :name (format nil "[~(~a~)]" place) :kind :unknown))
    (sb:code-component
     (or (ignore-errors (describe-lisp place offset sources)) (describe-place :unknown 0 nil)))))

(defun describe-tree (tree)
  (let ((nodes (make-array (tree-size tree)))
        (known (make-hash-table :test #'equal))
        (sources (make-hash-table :test #'eq)))
    (dotimes (node (length nodes) nodes)
      (let ((place (svref (tree-places tree) node))
            (offset (aref (tree-offsets tree) node))
            (parent (aref (tree-parents tree) node)))
        (setf (svref nodes node)
              (if (= parent +no-node+)
                  (list :thread (or (and (typep place 'sb-thread:thread) (thread-name place))
                                    "thread")
                        :object place)
                  (list* :parent parent
                         :count (aref (tree-counts tree) node) :bytes (aref (tree-bytes tree) node)
                         (let ((key (cons offset place)))
                           (or (gethash key known)
                               (setf (gethash key known)
                                     (describe-place place offset sources)))))))))))

(defvar *tree* nil)

(defun start-allocation-sampling (&optional (deadline most-positive-fixnum))
  (declare (type nanoseconds deadline))
  (let ((tree (make-tree)))
    (tree-child tree (tree-child tree +no-node+ sb-thread:*current-thread* 0) :lost 0)
    (setf *tree* tree)
    (start-samples (lambda (frame samples bytes)
                     (if (< (clock) deadline)
                         (record-sample tree frame samples bytes)
                         (setf *on-sample* nil))))))

(defun stop-allocation-sampling ()
  (stop-samples)
  (let ((tree (shiftf *tree* nil)))
    (loop while (tree-lock tree) do (sb-thread:thread-yield))
    (describe-tree tree)))
