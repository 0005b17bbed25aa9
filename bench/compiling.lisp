;;; A run that mostly compiles: many small functions, of which few survive.

(let ((start (get-internal-run-time)))
  (dotimes (index 500)
    (compile (intern (format nil "COMPILED-~d" (mod index 50)))
             `(lambda (items &key (limit ,index))
                (flet ((small-p (item) (< item limit)))
                  (loop for item in items
                        when (small-p item) collect (* item ,index) into kept
                        finally (return (sort kept (lambda (a b) (> a b)))))))))
  (format t "~&TRUTH COMPILING ~,4f~%"
          (/ (- (get-internal-run-time) start) internal-time-units-per-second)))
