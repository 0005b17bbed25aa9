(in-package #:app)

(defun shape (&optional (calls (lisp-perf:tape-structure)))
  "The last trace, with only the names: (NAME CHILD...)."
  (loop for call in calls
        collect (cons (getf call :name) (shape (getf call :children)))))

(define leaf (x) x)
(define middle (n) (dotimes (i n) (leaf i)))
(define top () (middle 2) (leaf (sort (list 2 1) #'<)) (values :a :b))

(deftest "record finds the callees itself, and leaves out the Lisp's own"
  (check (equal (multiple-value-list (lisp-perf:record (top))) '(:a :b)))
  (check (equal (shape) '((top (middle (leaf) (leaf)) (leaf)))))
  (check (= (lisp-perf:recorded) 10)))

(deftest "calls lie inside their callers, in order"
  (lisp-perf:record (progn (top) (top)))
  (labels ((times (calls)
             (loop for call in calls
                   append `(,(getf call :start) ,@(times (getf call :children))
                            ,(getf call :end)))))
    (let ((times (times (lisp-perf:tape-structure))))
      (check (= (length times) 20))
      (check (apply #'<= 0 times))
      (check (< (first times) (first (last times)))))))

(defgeneric area (shape)
  (:method ((shape integer)) (leaf shape))
  (:method :before ((shape number)) (middle 0)))
(define (setf head) (value list) (setf (car list) value))
(define named (x) x)
(define hooked () nil)
(defvar *hook* (lambda () (hooked)))
(define indirect ()
  (area 1)
  (setf (head (list 1)) 2)
  (mapcar (lambda (x) (leaf x)) (funcall 'named '(1)))
  (funcall *hook*))

(deftest "it descends through methods, setf functions, closures and hooks"
  (when (lisp-p :ecl) (skip "ECL cannot wrap generic functions"))
  (lisp-perf:record (indirect))
  (check (equal (shape)
                '((indirect (area (middle) (leaf)) ((setf head)) (named) (leaf) (hooked))))))

(deftest "the two predicates steer it"
  (lisp-perf:record (top) :timable (lambda (name) (member name '(top leaf))))
  (check (equal (shape) '((top (leaf) (leaf) (leaf)))))
  (lisp-perf:record (middle 2) :recursable (constantly nil))
  (check (equal (shape) '((middle))))
  (let ((method (defmethod lisp-perf:timable ((name (eql 'leaf))) nil)))
    (unwind-protect (lisp-perf:record (top))
      (remove-method #'lisp-perf:timable method)))
  (check (equal (shape) '((top (middle)))))
  (check (notany #'lisp-perf:recursable '(sort format)))
  (check (notany #'lisp-perf:timable '(sort format))))

(define escape () (leaf 1) (throw 'out nil))

(deftest "a non-local exit ends the calls and removes the wrappers"
  (let ((before (symbol-function 'leaf)))
    (catch 'out (lisp-perf:record (escape)))
    (check (equal (shape) '((escape (leaf)))))
    (check (eq (symbol-function 'leaf) before))
    (check (not (lisp-perf-host:wrapped-p 'leaf 'lisp-perf:record)))))

(deftest "an overflow is reported and counted, and adjust-tape makes room"
  (lisp-perf:resize-tape 10)
  (check (search "adjust-tape"
                 (message-of lisp-perf:tape-overflow (lisp-perf:record (middle 100)))))
  (check (equal (multiple-value-list (lisp-perf:recorded)) '(202 192)))
  (check (equal (shape) '((middle (leaf) (leaf) (leaf) (leaf)))))
  (check (search "overflowed" (lisp-perf:report :format :json :stream nil)))
  (check (= (lisp-perf:adjust-tape) 404))
  (check (= (lisp-perf:recorded) 0))
  (lisp-perf:record (middle 201))
  (check (equal (multiple-value-list (lisp-perf:recorded)) '(404 0)))
  (lisp-perf:clear-tape)
  (check (null (lisp-perf:tape-structure)))
  (message-of lisp-perf:profiler-error (lisp-perf:resize-tape -1))
  (lisp-perf:resize-tape 200000))

(deftest "events allocate nothing"
  (unless (lisp-p :sbcl) (skip "bytes are exact only on SBCL"))
  (lisp-perf:profile middle)
  (lisp-perf:record (middle 50000))
  (check (= (lisp-perf:recorded) 100002))
  (check (= (getf (first (lisp-perf:call-counts)) :total-bytes) 0)))

(define slow-to-find () nil)

(deftest "instrumenting is not timed"
  (lisp-perf:record (slow-to-find)
                    :timable (lambda (name) (and (eq name 'slow-to-find) (not (sleep 1)))))
  (check (< (getf (first (lisp-perf:tape-structure)) :end) 1000000000)))

(define work () (middle 3))

(deftest "each thread has its own lane, in the viewer and the exports too"
  (lisp-perf:record (in-threads 3 (lambda () (work)))
                    :timable (lambda (name) (member name '(work leaf))))
  (check (equal (sort (loop for call in (lisp-perf:tape-structure) collect (getf call :thread))
                      #'string<)
                '("worker 0" "worker 1" "worker 2")))
  (check (= (folded-count "APP::WORK;APP::LEAF") 9))
  (dolist (file '("trace.html" "trace.trace.json" "trace.speedscope.json"))
    (let ((text (file-text (lisp-perf:report :output-file file))))
      (check (search "worker 2" text))
      (check (search "APP::LEAF" text)))))

(deftest "record does not nest"
  (check (search "already" (message-of lisp-perf:profiler-error
                             (lisp-perf:record (lisp-perf:record (leaf 1))))))
  (check (= (lisp-perf:record (leaf 1)) 1)))

(define count-down (n) (if (plusp n) (count-down (1- n)) :done))

(deftest "a loop of tail calls takes no stack, whether or not it fits the tape"
  (unless (lisp-p :sbcl)
    (skip "only SBCL's wrappers see tail calls"))
  (lisp-perf:resize-tape 100000)
  (handler-bind ((lisp-perf:tape-overflow #'muffle-warning))
    (check (eq (lisp-perf:record (count-down 199999)) :done)))
  (check (equal (multiple-value-list (lisp-perf:recorded)) '(400000 300000)))
  (check (= (length (lisp-perf:tape-structure)) 1)))
