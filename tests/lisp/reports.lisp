(in-package #:app)

(defparameter *source* "(defpackage #:orders (:use #:common-lisp) (:nicknames #:ord))
(in-package #:orders)
(defun describe-order (n)
  (let ((text (list n)))
    (length (format nil \"~r\" (first text)))))
(defun keep (n)
  (describe-order n)
  (cons (describe-order n) (make-array 4000)))
(defun describe-all (count)
  (loop for n below count sum (describe-order n)))
")

(with-open-file (out "orders.lisp" :direction :output)
  (write-string *source* out))
(printed (load (compile-file "orders.lisp")))

(defmacro sampled ((&rest options) &body body)
  `(lisp-perf:with-profiling (,@options :output-file nil :quiet t) ,@body))

(defun line-with (part text)
  (or (find-if (lambda (line) (search part line)) (lines text))
      (error "~s is not in ~a" part text)))

(defun share-on (part text)
  "The last percentage on the line of TEXT that holds PART."
  (let* ((line (line-with part text))
         (end (position #\% line :from-end t)))
    (if end
        (read-from-string line t nil :start (position #\Space line :from-end t :end end) :end end)
        0)))

(deftest "report takes the filters, and has short names for people"
  (sampled () (orders::describe-all 200000))
  (let ((tree (printed (lisp-perf:report :format :tree))))
    (check (search "[start-up]" tree))
    (check (not (search "COMMON-LISP:" tree)))
    (check (not (search "RUN-TESTS" tree))))
  (check (search "COMMON-LISP:" (lisp-perf:report :format :tree :stream nil)))
  (check (search "COMMON-LISP:" (printed (lisp-perf:report :format :tree :names :full))))
  (flet ((folded (&rest options)
           (lines (apply #'lisp-perf:report :format :folded :stream nil options))))
    (check (every (lambda (line) (search "ORDERS::DESCRIBE-ORDER" line))
                  (folded :focus 'orders::describe-order)))
    (check (notany (lambda (line) (search "ORDERS::" line))
                   (folded :ignore '(orders::describe-order "describe-all"))))
    (check (search "ORDERS::DESCRIBE-ORDER "
                   (format nil "~{~a~%~}" (folded :package :ord :invert t :max-depth 1)))))
  (check (search "in ORDERS::DESCRIBE-ORDER" (printed (lisp-perf:report :format :summary))))
  (check (search ":FOCUS" (message-of lisp-perf:profiler-error (lisp-perf:report :fokus 'a))))
  (check (search "no function" (message-of lisp-perf:profiler-error (lisp-perf:report :focus 'a))))
  (check (search "max-depth" (message-of lisp-perf:profiler-error (lisp-perf:report :max-depth 0)))))

(define outer () (1+ (orders::describe-all 100000)))

(deftest ":own says whose code the verdict is about"
  (check (search "time in APP::OUTER" (printed (lisp-perf:meter (outer) :own :app)))))

(deftest "annotate shows the lines of code that was loaded before sampling began"
  (message-of lisp-perf:no-data (lisp-perf:annotate))
  (sampled () (orders::describe-all 200000))
  (let ((verdict (printed (lisp-perf:annotate :source-only t))))
    (check (> (share-on "(format nil" verdict) 50))
    (check (not (search "Machine code" verdict)))
    (lisp-perf:report :output-file "p.json")
    (check (string= verdict (printed (lisp-perf:annotate 'orders::describe-order :source-only t
                                                                                 :of "p.json")))))
  (check (search "offset" (lisp-perf:annotate "describe-all" :stream nil))))

(deftest "allocation that is sampled here has lines too"
  (when (lisp-perf-host:allocation-obstacle)
    (skip "this Lisp's allocation cannot be sampled"))
  (sampled (:event :alloc) (dotimes (n 500) (setf *sink* (orders::keep n))))
  (let ((text (printed (lisp-perf:annotate :source-only t))))
    (check (search "ORDERS::KEEP  orders.lisp:6" text))
    (check (not (search "%" (line-with "(defun keep" text))))
    (check (search "%" (line-with "(make-array 4000)" text)))))

(deftest "diff compares the last two profiles, or files"
  (sampled () (orders::describe-all 50000))
  (check (search "previous profile" (message-of lisp-perf:no-data (lisp-perf:diff))))
  (lisp-perf:report :output-file "before.json")
  (sampled () (orders::describe-all 600000))
  (let ((text (printed (lisp-perf:diff))))
    (check (search "ORDERS::DESCRIBE-ORDER" (first (lines text))))
    (check (search "previous profile" text))
    (check (not (search "/proc/" text))))
  (check (search "before.json" (lisp-perf:diff "before.json" :stream nil)))
  (check (search "DESCRIBE-ORDER" (file-text (lisp-perf:diff :output-file "diff.txt"))))
  (message-of lisp-perf:profiler-error (lisp-perf:diff :fail-above 20))
  (check (search "absent.json" (message-of lisp-perf:profiler-error (lisp-perf:diff "absent.json")))))

(define here () (burn 0.05) (setf *sink* (make-list 1000000)) nil)
(define elsewhere () (burn 0.05) (setf *sink* (make-list 1000000)) nil)

(deftest "the calling thread can be sampled alone"
  (dolist (event (if (lisp-perf-host:allocation-obstacle) '(:cpu :wall) '(:cpu :wall :alloc)))
    (sampled (:event event :threads :current) (here) (in-threads 1 #'elsewhere))
    (check (plusp (folded-count "APP::HERE")))
    (check (zerop (folded-count "APP::ELSEWHERE"))))
  (sampled () (in-threads 1 #'elsewhere))
  (check (plusp (folded-count "APP::ELSEWHERE"))))

(deftest "*page-source* decides what a page holds"
  (sampled () (orders::describe-all 100000))
  (flet ((holds-source-p (lisp-perf:*page-source*)
           (let ((messages (with-output-to-string (*error-output*)
                             (lisp-perf:report :output-file "p.html")))
                 (held (search "(first text)" (file-text "p.html"))))
             (check (eq (not held) (not (search "holds source" messages))))
             held)))
    (check (holds-source-p :code))
    (check (not (holds-source-p nil)))))
