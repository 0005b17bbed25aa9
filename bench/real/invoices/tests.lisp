(defpackage #:invoices/tests (:use #:common-lisp #:fiveam #:invoices))
(in-package #:invoices/tests)

(def-suite* :invoices)

(test an-item-is-parsed
  (is (equal '(3 "bolt" 125) (parse-item "3 x bolt at 1.25"))))

(test other-lines-are-skipped
  (is (null (parse-item "Thank you")))
  (is (= 250 (total (format nil "Dear Ada,~%2 x nut at 1.25")))))

(test a-total-follows-the-count
  (for-all ((count (gen-integer :min 0 :max 1000)))
    (is (= (* count 199) (total (format nil "~d x washer at 1.99" count))))))
