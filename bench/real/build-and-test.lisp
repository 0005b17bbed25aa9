;;; Builds a small system with the libraries that it needs, and runs its FiveAM tests.

(require :asdf)
(asdf:load-asd (merge-pathnames "invoices/invoices.asd" *load-truename*))
(let ((*standard-output* (make-broadcast-stream))
      (*error-output* (make-broadcast-stream)))
  (asdf:test-system :invoices))
