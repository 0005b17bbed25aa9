;;; Serves the tests' shop on the loopback interface to wrk, for WORK_SECONDS.

(load (merge-pathnames "../../tests/fixtures/server/server.lisp" *load-truename*))

(let ((acceptor (make-instance 'hunchentoot:easy-acceptor
                               :address "127.0.0.1" :port 0 :access-log-destination nil)))
  (hunchentoot:start acceptor)
  (uiop:run-program
   (list "wrk" "-t1" "-c2" "-d" (uiop:getenv "WORK_SECONDS")
         (format nil "http://127.0.0.1:~d/catalogue"
                 (usocket:get-local-port (hunchentoot::acceptor-listen-socket acceptor))))))
