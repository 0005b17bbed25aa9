;;; The tests' shop, with a page whose two parts clock themselves. After a line of input it prints
;;; what they have taken since the previous line, and "CPU SECONDS" for the whole process.

(load (merge-pathnames "../../tests/fixtures/server/server.lisp" *load-truename*))
(in-package #:shop)

(defvar *nanoseconds* (make-array 2 :element-type 'sb-ext:word))

(defun thread-nanoseconds ()
  (multiple-value-bind (seconds nanoseconds)
      (sb-unix::clock-gettime sb-unix::clock-thread-cputime-id)
    (+ (* seconds 1000000000) nanoseconds)))

(defmacro clocked (index &body body)
  `(let ((start (thread-nanoseconds)))
     (prog1 (progn ,@body)
       (sb-ext:atomic-incf (aref (the (simple-array sb-ext:word (2)) *nanoseconds*) ,index)
                           (the fixnum (- (thread-nanoseconds) start))))))

(defun first-part () (clocked 0 (catalogue)))
(defun second-part () (clocked 1 (primes)))

(hunchentoot:define-easy-handler (both :uri "/both") ()
  (concatenate 'string (first-part) (second-part)))

(defun clocked-main ()
  (let ((acceptor (make-instance 'hunchentoot:easy-acceptor
                                 :address "127.0.0.1" :port 0 :access-log-destination nil)))
    (hunchentoot:start acceptor)
    (format t "PORT ~d~%" (usocket:get-local-port (hunchentoot::acceptor-listen-socket acceptor)))
    (loop for start = (get-internal-run-time)
          do (fill *nanoseconds* 0)
             (finish-output)
          while (read-line *standard-input* nil)
          do (format t "TRUTH SHOP::FIRST-PART ~,4f~%TRUTH SHOP::SECOND-PART ~,4f~%CPU ~,4f~%"
                     (/ (aref *nanoseconds* 0) 1d9) (/ (aref *nanoseconds* 1) 1d9)
                     (/ (- (get-internal-run-time) start) internal-time-units-per-second)))
    (sb-ext:exit :abort t :code 0)))
