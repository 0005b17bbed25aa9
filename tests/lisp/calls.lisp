(in-package #:app)

(defun entry (name)
  (find name (lisp-perf:call-counts) :key (lambda (entry) (getf entry :name)) :test #'equal))

(defun calls (name)
  (getf (entry name) :calls 0))

(defun calls-by (caller name)
  (loop for edge in (nth-value 1 (lisp-perf:call-counts))
        when (and (equal (getf edge :name) name) (equal (getf edge :caller) caller))
          sum (getf edge :calls)))

(defun table (format)
  (mapcar #'words (lines (lisp-perf:report :format format :stream nil))))

(defun starts-with-p (prefix list)
  (equal prefix (subseq list 0 (min (length prefix) (length list)))))

(define leaf (x) x)
(define middle (n) (dotimes (i n) (leaf i)))
(define top (n) (dotimes (i n) (middle 3) (leaf i)))

(deftest "counts are exact by function and by caller, with four threads"
  (lisp-perf:profile top middle leaf)
  (in-threads 4 (lambda () (top 10000)))
  (check (equal (mapcar #'calls '(top middle leaf)) '(4 40000 160000)))
  (check (= (calls-by 'middle 'leaf) 120000))
  (check (= (calls-by 'top 'leaf) 40000))
  (check (= (calls-by nil 'top) 4)))

(deftest "the counts of many short threads add up"
  (lisp-perf:profile leaf)
  (loop repeat 25 do (in-threads 4 (lambda () (middle 7))))
  (check (= (calls 'leaf) 700)))

(define fib (n) (if (< n 2) n (+ (fib (- n 1)) (fib (- n 2)))))
(define ping (n) (if (plusp n) (1+ (pong (1- n))) 0))
(define pong (n) (1+ (ping n)))

(deftest "recursion is counted, and its time only once"
  (lisp-perf:profile fib ping pong)
  (check (= (fib 15) 610))
  (ping 300)
  (check (equal (mapcar #'calls '(fib ping pong)) '(1973 301 300)))
  (check (= (calls-by 'fib 'fib) 1972))
  (check (= (calls-by 'pong 'ping) 300))
  (check (= (getf (entry 'fib) :seconds) (getf (entry 'fib) :total-seconds)))
  (check (near (getf (entry 'ping) :total-seconds)
               (+ (getf (entry 'ping) :seconds) (getf (entry 'pong) :seconds)) 1d-10)))

(define even-steps (n) (if (plusp n) (odd-steps (1- n)) (values :even 0)))
(define odd-steps (n) (leaf n) (if (plusp n) (even-steps (1- n)) (throw :odd n)))
(define steps-and-leaf (n) (catch :odd (even-steps n)) (leaf n) nil)

(deftest "a loop of tail calls takes no stack, and is counted exactly"
  (unless (lisp-p :sbcl)
    (skip "only SBCL's wrappers see tail calls"))
  (lisp-perf:profile even-steps odd-steps steps-and-leaf leaf)
  (check (equal (multiple-value-list (even-steps 200000)) '(:even 0)))
  (steps-and-leaf 3)
  (check (equal (mapcar #'calls '(even-steps odd-steps)) '(100003 100002)))
  (check (= (calls-by 'odd-steps 'even-steps) 100001))
  (check (= (calls-by 'odd-steps 'leaf) 100002))
  (check (= (calls-by 'steps-and-leaf 'leaf) 1))
  (check (= (calls-by nil 'steps-and-leaf) 1)))

(macrolet ((define-all (&rest names)
             `(progn ,@(loop for name in names
                             collect `(define ,name (depth)
                                        (when (plusp depth)
                                          ,@(loop for callee in names
                                                  collect `(,callee (1- depth)))))))))
  (define-all a b c d e f g h i j k l))

(deftest "counts stay exact when there are too many contexts to keep"
  (when (lisp-p :ecl) (skip "too slow in ECL"))
  (lisp-perf:profile a b c d e f g h i j k l)
  (a 5)
  (let ((each (+ 1 12 144 1728 20736)))
    (check (equal (mapcar #'calls '(a b l)) (list (1+ each) each each)))
    (check (= (calls-by 'l 'b) (+ 1 12 144 1728))))
  (check (search "calling contexts" (lisp-perf:report :stream nil))))

(define several (&key (count 3)) (values-list (make-list count :initial-element :value)))
(define escape () (throw 'out :thrown))

(deftest "all values and non-local exits get through"
  (lisp-perf:profile several escape leaf)
  (check (equal (multiple-value-list (several)) '(:value :value :value)))
  (check (null (multiple-value-list (several :count 0))))
  (check (eq (catch 'out (escape)) :thrown))
  (leaf 1)
  (check (= (calls 'escape) 1))
  (check (= (calls-by nil 'leaf) 1)))

(defgeneric area (shape)
  (:method ((shape integer)) (leaf shape))
  (:method ((shape string)) (length shape)))

(deftest "a generic function is counted, and still takes methods"
  (when (lisp-p :ecl) (skip "ECL cannot wrap generic functions"))
  (lisp-perf:profile area leaf)
  (dotimes (i 5) (area i) (area "abc"))
  (eval '(defmethod area ((shape symbol)) :new))
  (check (eq (area 'circle) :new))
  (check (= (calls 'area) 11))
  (check (= (calls-by 'area 'leaf) 5))
  (lisp-perf:unprofile area)
  (check (= (area "ab") 2))
  (check (= (calls 'area) 11)))

(define (setf head) (value list) (setf (car list) value))

(deftest "a setf function is counted"
  (lisp-perf:profile (setf head))
  (let ((list (list 0)))
    (dotimes (i 4) (setf (head list) i))
    (check (equal list '(3))))
  (check (= (calls '(setf head)) 4)))

(define changing () :old)

(deftest "a redefined function goes on being counted, or the report says that it is not"
  (lisp-perf:profile changing)
  (changing)
  (handler-bind ((warning #'muffle-warning))
    (eval '(defun changing () :new)))
  (unless (lisp-p :sbcl)
    (check (search "lost its wrapper" (lisp-perf:report :stream nil)))
    (lisp-perf:profile changing))
  (check (eq (changing) :new))
  (lisp-perf:unprofile)
  (check (eq (changing) :new))
  (check (= (calls 'changing) 2)))

(deftest "a package stands for its functions, and profiling twice counts once"
  (check (subsetp '(leaf top) (lisp-perf:profile "APP")))
  (check (member '(setf head) (lisp-perf:profile :app leaf) :test #'equal))
  (check (not (member 'burn (lisp-perf:profile))))
  (top 1)
  (check (null (lisp-perf:unprofile "app")))
  (check (= (calls 'leaf) 4)))

(deftest "reset clears the counts and counting goes on"
  (lisp-perf:profile leaf)
  (middle 5)
  (lisp-perf:reset)
  (check (search "No profiling data" (message-of lisp-perf:no-data (lisp-perf:report))))
  (middle 2)
  (check (= (calls 'leaf) 2)))

(define nap () (sleep 0.05))
(define naps () (nap) (nap))

(deftest "time goes to the function that spends it"
  (lisp-perf:profile nap naps)
  (naps)
  (check (>= (getf (entry 'nap) :seconds) 0.099))
  (check (>= (getf (entry 'naps) :total-seconds) (getf (entry 'nap) :seconds)))
  (check (< (getf (entry 'naps) :seconds) (getf (entry 'nap) :seconds))))

(deftest "the wrappers' own cost is subtracted"
  (when (lisp-p :ecl) (skip "interpreted calls cost as much as the wrappers"))
  ;; Nearly all of this time is the wrappers'. One undisturbed round is enough.
  (check (< (loop repeat 20
                  minimize (let ((start (progn (lisp-perf:profile middle leaf)
                                               (lisp-perf-host:clock))))
                             (middle 5000)
                             (let ((seconds (/ (- (lisp-perf-host:clock) start) 1d9)))
                               (prog1 (/ (getf (entry 'middle) :total-seconds) seconds)
                                 (lisp-perf:unprofile)
                                 (lisp-perf:reset)))))
            0.3)))

(define small () (setf *sink* (make-list 10)))
(define large () (setf *sink* (make-array 99998)))
(define both () (dotimes (i 2000) (small) (leaf i)) (large))

(deftest "bytes are each thread's own"
  (unless (lisp-p :sbcl) (skip "bytes are exact only on SBCL"))
  (lisp-perf:profile small large both leaf)
  (in-threads 4 #'both)
  ;; A collection may hide what one call had allocated.
  (check (near (getf (entry 'small) :bytes) (* 4 2000 160) 640))
  (check (= (getf (entry 'large) :bytes) (* 4 800000)))
  (check (= (getf (entry 'leaf) :bytes) 0))
  (check (= (getf (entry 'both) :bytes) 0))
  (check (near (getf (entry 'both) :total-bytes) (* 4 (+ 320000 800000)) 640)))

(deftest "the four reports have their columns"
  (lisp-perf:profile top middle leaf)
  (top 2)
  (flet ((check-row (format &rest cells)
           (check (find cells (table format) :test #'starts-with-p))))
    (check-row :flat "Function" "Calls" "%time" "Sec/Call")
    (check-row :flat "APP::LEAF" "8")
    (check-row :callers "Function" "Caller" "Calls" "%time")
    (check-row :callers "APP::LEAF" "APP::MIDDLE" "6")
    (check-row :callees "APP::TOP" "APP::LEAF" "2")
    (check-row :graph "from" "APP::MIDDLE" "6")
    (check-row :graph "to" "APP::MIDDLE" "2")))

(deftest "counts enter the program as a profile"
  (lisp-perf:profile top middle leaf)
  (top 2)
  (check (= (folded-count "APP::TOP;APP::MIDDLE;APP::LEAF") 6))
  (check (search "APP::MIDDLE" (file-text (lisp-perf:report :output-file "counts.html")))))

(deftest "a name is found without interning, and a bad one changes nothing"
  (check (eq (lisp-perf:find-function-name "app::leaf") 'leaf))
  (check (equal (lisp-perf:find-function-name " (setf App::head) ") '(setf head)))
  (dolist (text '("app::never-seen" "nowhere:f" "app::burn" "" "|" ":" "(setf )" "#.(error 1)"))
    (message-of lisp-perf:unknown-name (lisp-perf:find-function-name text)))
  (check (null (find-symbol "NEVER-SEEN" '#:app)))
  (check (search "UNDEFINED"
                 (message-of lisp-perf:unknown-name (lisp-perf:profile leaf undefined))))
  (check (search "NOWHERE" (message-of lisp-perf:unknown-name (lisp-perf:profile "NOWHERE"))))
  (message-of lisp-perf:unknown-name (lisp-perf:profile lisp-perf:report))
  (check (null (lisp-perf:profile)))
  (check (search ":FLAT" (message-of lisp-perf:invalid-format (lisp-perf:report :format :pie)))))
