;;;; The SBCL adapter: what is in a piece of code.
;;;;
;;;; A piece is a code object, a funcallable instance (which starts with two instructions of its
;;;; own), or a vector in static space through which C calls back into Lisp.

(in-package #:lisp-perf-agent)

(defconstant +instance-code-size+ 10)
(defconstant +instance-size-limit+ 48)

(declaim (ftype (function (t) (values address &optional)) object-address))
(defun object-address (object)
  (logandc2 (sb:get-lisp-obj-address object) sb:lowtag-mask))

(declaim (ftype (function (t) (values (or null address) &optional)) instance-code-address))
(defun instance-code-address (object)
  "If OBJECT is a funcallable instance whose second word points into itself, returns that word."
  (and (sb:funcallable-instance-p object)
       (sb-sys:with-pinned-objects (object)
         (let* ((base (object-address object))
                (entry (sb-sys:sap-ref-word (sb-sys:int-sap base) sb:n-word-bytes)))
           (and (< base entry (+ base +instance-size-limit+)) entry)))))

(defconstant +code-page+ 7 "The type of the pages that hold code, and the mask of a page's type.")
(defconstant +all-generations+ #b1111111)

(defmacro map-code-pages (function)
  "SBCL's own walk of a mark-region heap takes a page with holes to end too early."
  `(if-defined (sb:map-objects-in-discontiguous-range)
     (dotimes (page sb:next-free-page)
       (let ((start (+ sb:dynamic-space-start (* page sb:gencgc-page-bytes)))
             (flags (sb-alien:slot (sb-alien:deref sb:page-table page)
                                   ',(find-symbol "FLAGS" "SB-VM"))))
         (when (= (logand flags +code-page+) +code-page+)
           (sb:map-objects-in-discontiguous-range
            ,function (sb:%make-lisp-obj start) (sb:%make-lisp-obj (+ start sb:gencgc-page-bytes))
            +all-generations+))))
     (sb:walk-dynamic-space ,function +all-generations+ +code-page+ +code-page+)))

(defun list-code ()
  (let ((codes '()))
    (flet ((note-code (object widetag size)
             (declare (ignore widetag size))
             (when (or (typep object 'sb:code-component) (instance-code-address object))
               (push object codes)))
           (note-callback (object widetag size)
             (declare (ignore widetag size))
             (when (typep object 'octets)
               (push object codes))))
      ;; Since instances have held instructions of this kind, they share the pages of code.
      (if-defined (sb:write-funinstance-prologue)
        (sb:without-gcing
          (sb:map-code-objects (lambda (code) (push code codes)))
          (map-code-pages #'note-code))
        (sb:map-allocated-objects #'note-code :all))
      (sb:map-allocated-objects #'note-callback :static))
    ;; Without the immobile space, the routines are in a space of their own.
    (if-defined (sb:*assembler-routines*) (push sb:*assembler-routines* codes))
    (loop for (code next) on (sb:without-gcing (sort codes #'< :key #'object-address))
          unless (eq code next)
            collect code)))

(defun code-address (code)
  (etypecase code
    (sb:code-component (sb-sys:sap-int (sb:code-instructions code)))
    (function (instance-code-address code))
    (octets (sb-sys:sap-int (sb-sys:vector-sap code)))))

(declaim (ftype (function (t) (values t &optional)) original-code-p))
(defun original-code-p (code)
  (or (eql (sb:generation-of code) sb:+pseudo-static-generation+)
      (if-defined (sb:*assembler-routines*) (eq code sb:*assembler-routines*))))

;;; Source places

(defvar *compiling* nil
  "The SB-C::SOURCE-INFO of code that the compiler has just made, and not yet given its source.")

(defvar *loading* nil "The SB-FASL::FASL-INPUT of code that is being loaded, likewise.")

(declaim (ftype (function (t) *) code-source source-slot))
(defun source-slot (input)
  "The slot in which INPUT has the source of its code, in the releases whose loader assigns that."
  (let ((slot (find-symbol "PARTIAL-SOURCE-INFO" "SB-FASL")))
    (and input slot (slot-exists-p input slot) slot)))

(defun code-source (info)
  "Returns NIL for a form that was given to EVAL or COMPILE: its numbers are not those of a file."
  (let ((source (sb:debug-info-source info)))
    (typecase source
      (sb:core-debug-source (and (not (sb:core-debug-source-form source)) source))
      (sb:debug-source source)
      (t (if *compiling*
             (let ((file (sb:source-info-file-info *compiling*)))
               (and (if-defined (sb:file-info-pathname)
                      (sb:file-info-pathname file)
                      (sb:file-info-untruename file))
                    (sb:debug-source-for-info *compiling*)))
             (and *loading* (slot-value *loading* (source-slot *loading*))))))))

(defvar *last-source* (cons nil nil) "A namestring and its native form: most code shares the last.")

(declaim (ftype (function (t) (values (or null string) &optional)) source-file))
(defun source-file (source)
  (let ((name (and source (sb:debug-source-namestring source)))
        (last *last-source*))
    (cond ((equal name (car last)) (cdr last))
          (name (let ((native (ignore-errors
                               (sb-ext:native-namestring
                                (translate-logical-pathname (merge-pathnames name))))))
                  (cdr (setf *last-source* (cons name (or native name)))))))))

(declaim (ftype (function (t keyword t) *) editor-note))
(defun editor-note (source key type)
  "SLIME and SLY compile a definition from a file of its own, and note where it came from."
  (loop for (its-key value) on (and source (if-defined (sb:debug-source-plist)
                                             (sb:debug-source-plist source)))
          by #'cddr
        when (and (eq its-key key) (typep value type))
          return value))

(declaim (ftype (function (t t t) *) start-position))
(defun start-position (info source number)
  "Where the top-level form of that NUMBER was read. Some releases keep only that of INFO's own."
  (declare (ignorable info source))
  (if-defined (sb:debug-source-start-positions)
    (let ((positions (sb:debug-source-start-positions source)))
      (and (< number (length positions)) (aref positions number)))
    ;; These two fail on code that was compiled as a block of several forms.
    (ignore-errors (and (eql number (sb:compiled-debug-info-tlf-number info))
                        (sb:compiled-debug-info-char-offset info)))))

(declaim (ftype (function (t t t) (values index &optional)) toplevel-position))
(defun toplevel-position (info source number)
  (if (and source number)
      (let ((position (start-position info source number))
            (start (editor-note source :emacs-position '(integer 1 #x7fffffff))))
        (cond (position (+ (or start 1) position))
              (start (if (zerop number) start 0))
              (t (+ +toplevel-by-number+ number))))
      0))

(declaim (ftype (function (t t t) (values integer &optional)) toplevel-extent))
(defun toplevel-extent (info source number)
  "A form ends where the next is read, so the end of the last that SBCL has noted is not known."
  (let ((end (and source number (start-position info source (1+ number))))
        (text (editor-note source :emacs-string 'string)))
    (cond (end (- end (or (start-position info source number) end)))
          ((and text (eql number 0)) (length (encode-text text)))
          (t 0))))

(declaim (ftype (function (t t t) (values list &optional)) function-places))
(defun function-places (function code source)
  "Returns the places of a compiled debug function, with offsets from the start of CODE."
  (when (sb:compiled-debug-fun-blocks function)
    (loop for block in (coerce (sb:parse-compiled-debug-blocks
                                (sb:%make-compiled-debug-fun function code))
                               'list)
          nconc (loop for location in (coerce (sb:compiled-debug-block-code-locations block) 'list)
                      collect (list (sb:compiled-code-location-pc location)
                                    (toplevel-position
                                     (sb:%code-debug-info code) source
                                     (sb:code-location-toplevel-form-offset location))
                                    (sb:code-location-form-number location))))))

(declaim (ftype (function (list list) *) distribute-places))
(defun distribute-places (places ranges)
  "Gives each of RANGES, which are in order, those of PLACES that lie in it."
  (let ((rest (stable-sort places #'< :key #'first)))
    (dolist (range ranges)
      (setf (range-places range)
            (loop with start = (range-offset range)
                  with last = nil
                  while (and rest (< (first (first rest)) (+ start (range-size range))))
                  nconc (destructuring-bind (offset &rest place) (pop rest)
                          (unless (or (< offset start) (equal place last))
                            (list (cons (- offset start) (setf last place))))))))))

;;; Ranges

(if-defined (sb:debug-name-marker)
  (pushnew 'sb:debug-name-marker *printable-classes*))

(declaim (ftype (function (t) (values list &optional)) debug-functions))
(defun debug-functions (info)
  "Returns (OFFSET . COMPILED-DEBUG-FUNCTION) for each function of INFO, in order."
  (if-defined (sb:uncompact-fun-map)
    (loop for (offset function) on (cons 0 (coerce (sb:uncompact-fun-map info) 'list)) by #'cddr
          collect (cons offset function))
    (loop for function = (sb:compiled-debug-info-fun-map info)
            then (sb:compiled-debug-fun-next function)
          while function
          collect (cons (sb:compiled-debug-fun-offset function) function))))

(declaim (ftype (function (t) (values index &optional)) function-form-number))
(defun function-form-number (function)
  (declare (ignorable function))
  (if-defined (sb:compiled-debug-fun-form-number)
    (or (sb:compiled-debug-fun-form-number function) 0)
    0))

(declaim (ftype (function (list t t) (values list &optional)) function-templates))
(defun function-templates (functions info source)
  "Returns an empty range for each function. A function's entry points share one with its body."
  (let ((templates '())
        (previous nil))
    (loop for (nil . function) in functions
          for name = (sb:compiled-debug-fun-name function)
          for number = (if-defined (sb:compiled-debug-fun-tlf-number)
                         (sb:compiled-debug-fun-tlf-number function)
                         (if-defined (sb:debug-fun-tlf-and-offset)
                           (sb:debug-fun-tlf-and-offset info function)
                           (ignore-errors (sb:compiled-debug-info-tlf-number info))))
          do (push (if (and previous
                            (equal name (sb:compiled-debug-fun-name previous))
                            (not (eq (sb:compiled-debug-fun-kind function) :external)))
                       (first templates)
                       (make-range :name (encode-name name)
                                   :toplevel (toplevel-position info source number)
                                   :extent (toplevel-extent info source number)
                                   :date (and source (sb:debug-source-created source))
                                   :form (function-form-number function)))
                   templates)
             (setf previous function))
    (nreverse templates)))

(declaim (ftype (function (list list index) (values list &optional)) cut-ranges))
(defun cut-ranges (starts templates end)
  "Returns a range from each of STARTS to the next. Neighbours with one template become one."
  (let ((ranges '())
        (previous nil))
    (loop for (start next) on starts
          for template in templates
          for size = (- (or next end) start)
          when (plusp size)
            do (if (eq template (shiftf previous template))
                   (incf (range-size (first ranges)) size)
                   (let ((range (copy-structure template)))
                     (setf (range-offset range) start
                           (range-size range) size)
                     (push range ranges))))
    (nreverse ranges)))

(declaim (ftype (function (t) (values t &optional)) built-in-p))
(defun built-in-p (source)
  (and (typep source 'sb:debug-source)
       (eql (mismatch "SYS:" (sb:debug-source-namestring source)) 4)))

(declaim (ftype (function (t t t) (values list t &optional)) compiled-ranges))
(defun compiled-ranges (code info places-p)
  "The bodies of the functions come first, and then their rarely run parts, in the same order."
  (let* ((source (code-source info))
         (functions (debug-functions info))
         (templates (function-templates functions info source))
         (ranges (cut-ranges (nconc (mapcar #'car functions)
                                    (loop for (nil . function) in functions
                                          collect (sb:compiled-debug-fun-elsewhere-pc function)))
                             (append templates templates)
                             (sb:%code-text-size code))))
    ;; An application that was saved with the image needs its lines too.
    (when (and source (or places-p (and (original-code-p code) (not (built-in-p source)))))
      (distribute-places (loop for (nil . function) in functions
                               nconc (function-places function code source))
                         ranges))
    (values ranges (source-file source))))

(declaim (ftype (function (t) (values t &optional)) plain-built-in-p))
(defun plain-built-in-p (info)
  "True for code of SBCL's own that is all one function, if decoding it would be slow. Most is, and
without the decoding only its place within the file is lost."
  (declare (ignorable info))
  (if-defined (sb:uncompact-fun-map sb:compiled-debug-info-contexts)
    (and (typep (sb:debug-info-name info) '(or symbol (cons (eql setf))))
         (typep (sb:compiled-debug-info-contexts info) '(or null (simple-vector 0)))
         (built-in-p (sb:debug-info-source info)))))

(declaim (ftype (function (t t) (values list t &optional)) whole-range))
(defun whole-range (code info)
  (values (list (make-range :name (encode-name (sb:debug-info-name info))
                            :size (sb:%code-text-size code)))
          (source-file (sb:debug-info-source info))))

(declaim (ftype (function (hash-table) (values list &optional)) routine-ranges))
(defun routine-ranges (table)
  (loop for name being the hash-keys of table using (hash-value bounds)
        for (start last) = bounds
        when (<= start last)
          collect (make-range :name (encode-name name) :offset start :size (- (1+ last) start)
                              :routine-p t)))

(declaim (ftype (function (string index) (values list &optional)) trampoline-ranges))
(defun trampoline-ranges (name size)
  (list (make-range :name (encode-text name) :size size :routine-p t)))

(defun code-ranges (code places-p)
  (etypecase code
    (octets (trampoline-ranges "[callback trampoline]" (length code)))
    (function (trampoline-ranges "[generic function trampoline]" +instance-code-size+))
    (sb:code-component
     (let ((info (sb:%code-debug-info code)))
       (typecase info
         (sb:compiled-debug-info (if (plain-built-in-p info)
                                        (whole-range code info)
                                        (compiled-ranges code info places-p)))
         (hash-table (routine-ranges info))
         ((cons hash-table) (routine-ranges (car info)))
         (function (trampoline-ranges "[closure trampoline]" (sb:%code-text-size code))))))))
