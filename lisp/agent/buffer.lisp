;;;; Growable octets, with numbers in little-endian order and text in UTF-8.

(in-package #:lisp-perf-agent)

(declaim (ftype (function (index) (values octets &optional)) make-octets)
         (inline make-octets))
(defun make-octets (size)
  (make-array size :element-type '(unsigned-byte 8) :initial-element 0))

(defstruct (buffer (:constructor make-buffer ()) (:copier nil) (:predicate nil))
  (octets (make-octets 128) :type octets)
  (size 0 :type index))

(declaim (ftype (function (buffer index) *) grow-buffer))
(defun grow-buffer (buffer size)
  (setf (buffer-octets buffer) (replace (make-octets (* 2 size)) (buffer-octets buffer))))

(declaim (ftype (function (buffer index) (values index &optional)) extend)
         (inline extend))
(defun extend (buffer count)
  "Adds COUNT octets, for the caller to fill, and returns the position of the first."
  (let* ((start (buffer-size buffer))
         (end (+ start count)))
    (when (> end (length (buffer-octets buffer)))
      (grow-buffer buffer end))
    (setf (buffer-size buffer) end)
    start))

(declaim (ftype (function (buffer (unsigned-byte 8)) *) put-octet)
         (inline put-octet))
(defun put-octet (buffer octet)
  (let ((position (extend buffer 1)))
    (setf (aref (buffer-octets buffer) position) octet)))

(declaim (ftype (function (buffer octets) *) put-octets))
(defun put-octets (buffer octets)
  (let ((position (extend buffer (length octets))))
    (replace (buffer-octets buffer) octets :start1 position)))

(declaim (ftype (function (buffer index (unsigned-byte 32)) *) set-32)
         (inline set-32))
(defun set-32 (buffer position number)
  (let ((octets (buffer-octets buffer)))
    (setf (aref octets position) (ldb (byte 8 0) number)
          (aref octets (+ position 1)) (ldb (byte 8 8) number)
          (aref octets (+ position 2)) (ldb (byte 8 16) number)
          (aref octets (+ position 3)) (ldb (byte 8 24) number))))

(declaim (ftype (function (buffer (unsigned-byte 32)) *) put-32))
(defun put-32 (buffer number)
  (set-32 buffer (extend buffer 4) number))

(declaim (ftype (function (buffer (unsigned-byte 64)) *) put-64))
(defun put-64 (buffer number)
  (let ((position (extend buffer 8)))
    (set-32 buffer position (ldb (byte 32 0) number))
    (set-32 buffer (+ position 4) (ldb (byte 32 32) number))))

(declaim (ftype (function (buffer address) *) put-hexadecimal))
(defun put-hexadecimal (buffer number)
  (loop for shift from (* 4 (floor (max 0 (1- (integer-length number))) 4)) downto 0 by 4
        do (put-octet buffer (char-code (char "0123456789abcdef" (ldb (byte 4 shift) number))))))

(declaim (ftype (function (buffer character) *) put-character))
(defun put-character (buffer character)
  "A NUL character, which would end a name in the journal, becomes a space."
  (let ((code (char-code character)))
    (if (< code #x80)
        (put-octet buffer (if (zerop code) (char-code #\Space) code))
        (let ((more (cond ((< code #x800) 1) ((< code #x10000) 2) (t 3))))
          (put-octet buffer (logior (svref #(0 #xC0 #xE0 #xF0) more) (ash code (* -6 more))))
          (loop for shift from (* 6 (1- more)) downto 0 by 6
                do (put-octet buffer (logior #x80 (ldb (byte 6 shift) code))))))))

(defmacro do-characters ((character string) &body body)
  "Compiles BODY again for the kinds of string that most names are, where it runs faster."
  (let* ((text (gensym "TEXT"))
         (walk `(loop for ,character across ,text do (progn ,@body))))
    `(let ((,text ,string))
       (typecase ,text
         (simple-base-string ,walk)
         ((simple-array character (*)) ,walk)
         (t ,walk)))))

(declaim (ftype (function (buffer string) *) put-text))
(defun put-text (buffer text)
  (let ((position (extend buffer (length text)))
        (octets (buffer-octets buffer)))
    (declare (type index position))
    (do-characters (character text)
      (unless (< 0 (char-code character) #x80)
        (let ((left (- (buffer-size buffer) position)))
          (setf (buffer-size buffer) position)
          (return (loop for index from (- (length text) left) below (length text)
                        do (put-character buffer (char text index))))))
      (setf (aref octets position) (char-code character))
      (incf position))))

(declaim (ftype (function (buffer) (values octets &optional)) buffer-contents))
(defun buffer-contents (buffer)
  (subseq (buffer-octets buffer) 0 (buffer-size buffer)))

(declaim (ftype (function (string) (values octets &optional)) encode-text))
(defun encode-text (text)
  (let ((buffer (make-buffer)))
    (put-text buffer text)
    (buffer-contents buffer)))

(declaim (ftype (function (octets index) (values (unsigned-byte 32) &optional)) get-32)
         (inline get-32))
(defun get-32 (octets position)
  (logior (aref octets position)
          (ash (aref octets (+ position 1)) 8)
          (ash (aref octets (+ position 2)) 16)
          (ash (aref octets (+ position 3)) 24)))

(declaim (ftype (function (octets index) (values (unsigned-byte 64) &optional)) get-64))
(defun get-64 (octets position)
  (logior (get-32 octets position) (ash (get-32 octets (+ position 4)) 32)))
