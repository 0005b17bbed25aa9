(in-package #:app)

(defun bytes-under (name)
  (loop for line in (lines (lisp-perf:report :format :folded :weights t :stream nil))
        when (search name line)
          sum (parse-integer line :start (position #\Space line :from-end t))))

(defmacro sampling-allocation (&body body)
  `(lisp-perf:with-profiling (:event :alloc :output-file nil :quiet t) ,@body))

(defmacro check-three-to-one (rounds bytes more less)
  "MORE and LESS are forms that allocate 3 BYTES and BYTES."
  `(flet ((more () (setf *sink* ,more))
          (less () (setf *sink* ,less)))
     (declare (notinline more less))
     (sampling-allocation (dotimes (round ,rounds) (more) (less)))
     (let ((more (bytes-under "APP::MORE"))
           (less (bytes-under "APP::LESS")))
       (check (near (/ more (+ more less 0.0)) 0.75 0.05))
       (check (near (/ (folded-count "APP::MORE") (folded-count)) 0.75 0.05))
       (check (near (/ (+ more less 0.0) (* 4 ,rounds ,bytes)) 1 0.05)))))

(deftest "3 to 1 in single conses, which a sample at each page's end would miss"
  (check-three-to-one 2000000 16 (list *tests* *tests* *tests*) (list *tests*)))

(deftest "3 to 1 in long lists"
  (check-three-to-one 400 80000 (make-list 15000) (make-list 5000)))

(deftest "3 to 1 in vectors that nearly fill a page"
  (check-three-to-one 4000 8000 (make-array 2998) (make-array 998)))

(deftest "3 to 1 in large vectors"
  (check-three-to-one 20 800000 (make-array 299998) (make-array 99998)))

(deftest "3 to 1 between large vectors and conses"
  (check-three-to-one 100 160000 (make-array 59998) (loop repeat 9999 collect 0)))

(define deep (depth)
  (if (zerop depth)
      (dotimes (i 100) (setf *sink* (make-list 10000)))
      (list (deep (1- depth)))))

(deftest "a deep stack keeps its root, and a deeper one says that it was cut"
  (sampling-allocation (deep 1000))
  (check (near (/ (bytes-under "APP::RUN-TESTS") 16e6) 1 0.05))
  (sampling-allocation (deep 5000))
  (check (near (/ (bytes-under "[truncated];APP::DEEP") 16e6) 1 0.05)))

(define descend ()
  (let ((room (- (sb-sys:sap-int (sb-vm::current-sp))
                 (sb-kernel:get-lisp-obj-address sb-vm:*control-stack-start*))))
    (if (< room (* 110 1024))
        (loop repeat 100 sum (length (setf *sink* (make-list 10000))))
        (values (descend)))))

(deftest "the hook stays out of the last of the control stack"
  (check (= (sampling-allocation (descend)) 1000000))
  (check (zerop (bytes-under "APP::DESCEND"))))

(define build (count)
  (loop for index below count collect (vector index (make-string (mod index 50)))))

(define build-and-verify ()
  (dotimes (round 40)
    (loop for item in (build 20000)
          for index from 0
          do (assert (and (= (svref item 0) index) (= (length (svref item 1)) (mod index 50)))))))

(deftest "threads that allocate through many collections get right results"
  (sampling-allocation (in-threads 4 #'build-and-verify))
  (check (> (bytes-under "APP::BUILD-AND-VERIFY;APP::BUILD") 400e6))
  (check (search "worker 3" (lisp-perf:report :format :json :stream nil))))

(deftest "code that is made and dropped meanwhile is named"
  (sampling-allocation
    (dolist (name '(first-made second-made))
      (eval `(defun ,name () (dotimes (i 100) (setf *sink* (make-list 10000)))))
      (funcall name)
      (fmakunbound name)
      (sb-ext:gc :full t)))
  (check (near (/ (bytes-under "APP::FIRST-MADE") 16e6) 1 0.05))
  (check (near (/ (bytes-under "APP::SECOND-MADE") 16e6) 1 0.05)))

(deftest "start-profiling takes the event too"
  (lisp-perf:start-profiling :event :alloc :output-file "bytes.folded")
  (deep 0)
  (check (search "APP::DEEP" (file-text (lisp-perf:end-profiling)))))

(deftest "only the calling thread is sampled, if that is asked for"
  (lisp-perf:with-profiling (:event :alloc :threads :current :output-file nil :quiet t)
    (in-threads 2 (lambda () (build 100000)))
    (deep 0))
  (check (near (/ (bytes-under "APP::DEEP") 16e6) 1 0.05))
  (check (zerop (bytes-under "APP::BUILD"))))

(deftest "the shared memory is given back"
  (sampling-allocation (deep 0))
  (with-open-file (maps "/proc/self/maps")
    (loop for line = (read-line maps nil)
          while line
          do (check (not (search "/SYSV" line))))))
