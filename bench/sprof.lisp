;;; sbcl --script sprof.lisp MODE PROGRAM OUTPUT
;;; Loads PROGRAM under sb-sprof in the mode cpu or time, asking for 999 Hz. Writes folded stacks to
;;; OUTPUT, named as lisp-perf names them, and prints the rate that it got.

(require :sb-sprof)

(defun frame-name (info)
  (let ((name (typecase info
                (sb-di::compiled-debug-fun (sb-di:debug-fun-name info))
                (null "[unknown]")
                (t (sb-sprof::node-name (sb-sprof::make-node info)))))
        (*package* (find-package :keyword))
        (*print-pretty* nil))
    (map 'string
         (lambda (character)
           (case character (#\; #\FULLWIDTH_SEMICOLON) (#\Newline #\Space) (t character)))
         (if (stringp name) name (prin1-to-string name)))))

(defun write-stacks (path)
  (let ((samples 0))
    (with-open-file (out path :direction :output :if-exists :append :if-does-not-exist :create
                              :external-format :utf-8)
      (sb-sprof:map-traces
       (lambda (thread trace)
         (declare (ignore thread))
         (let ((names '()))
           (sb-sprof::map-trace-pc-locs
            (lambda (info offset)
              (declare (ignore offset))
              (push (frame-name info) names))
            trace)
           (incf samples)
           (format out "~{~a~^;~} 1~%" (nreverse names))))
       sb-sprof::*samples*))
    samples))

(destructuring-bind (mode program output) (last sb-ext:*posix-argv* 3)
  (let ((start (get-internal-run-time)))
    (sb-sprof:start-profiling :max-samples 4000000 :sample-interval (/ 1.0 999)
                              :mode (if (string= mode "time") :time :cpu)
                              :threads (if (string= mode "time")
                                           (list sb-thread:*current-thread*)
                                           :all))
    (load program)
    (sb-sprof:stop-profiling)
    (let ((seconds (/ (- (get-internal-run-time) start) internal-time-units-per-second)))
      (unless (string= output "/dev/null")
        (let ((*standard-output* (make-broadcast-stream)))
          (sb-sprof:report :type nil))
        (format t "~&RATE ~,1f~%" (/ (write-stacks output) seconds))))))
