(defsystem "invoices"
  :depends-on ("alexandria" "cl-ppcre" "split-sequence")
  :components ((:file "invoices"))
  :in-order-to ((test-op (test-op "invoices/tests"))))

(defsystem "invoices/tests"
  :depends-on ("invoices" "fiveam")
  :components ((:file "tests"))
  :perform (test-op (operation system)
             (assert (symbol-call :fiveam :run! :invoices))))
