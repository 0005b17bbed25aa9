;;; The agent's worst case: as many functions as the compiler can make in a second.

(let ((start (get-internal-run-time)))
  (dotimes (index 4000)
    (compile nil `(lambda (number) (+ number ,index))))
  (format t "~&TRUTH COMPILING ~,4f~%"
          (/ (- (get-internal-run-time) start) internal-time-units-per-second)))
