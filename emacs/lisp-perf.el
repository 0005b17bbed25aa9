;;; lisp-perf.el --- Profile Common Lisp forms from SLIME or SLY  -*- lexical-binding: t -*-

;; Version: 1.0
;; Package-Requires: ((emacs "27.1"))
;; Keywords: lisp, tools

;;; Commentary:

;; `lisp-perf-profile-form' evaluates the form at point in the connected Lisp, under the
;; profiler, and shows the call tree.  In the tree, TAB folds and RET goes to the definition.
;; The Lisp must be able to load the ASDF system lisp-perf.

;;; Code:

(require 'cl-lib)
(require 'subr-x)

(defgroup lisp-perf nil
  "Profiling Common Lisp with lisp-perf."
  :group 'lisp)

(defcustom lisp-perf-unfold-percent 5
  "A new tree is unfolded down to the calls that take at least this share."
  :type 'number)

(defconst lisp-perf--buffer-name "*lisp-perf*")

(defconst lisp-perf--unfold-depth 100
  "A new tree is unfolded no deeper than this, however deep the recursion.")

;;;; The editor's connection

(defvar-local lisp-perf--connection nil
  "The connection that this tree came from: (EDITOR . PROCESS).")

(defun lisp-perf--editor-symbol (editor name)
  "Return the symbol NAME of EDITOR, which is `slime' or `sly'."
  (intern (format "%s-%s" editor name)))

(defun lisp-perf--call (editor name &rest arguments)
  "Call EDITOR's function NAME with ARGUMENTS."
  (apply (lisp-perf--editor-symbol editor name) arguments))

(defun lisp-perf--connected-editor ()
  "Return `slime' or `sly', whichever is connected; this buffer's if both are."
  (or (cl-find-if (lambda (editor)
                    (and (featurep editor) (lisp-perf--call editor "connected-p")))
                  (if (bound-and-true-p sly-mode) '(sly slime) '(slime sly)))
      (user-error "Connect to a Lisp first, with M-x slime or M-x sly")))

(defun lisp-perf--readtable ()
  "Return a Common Lisp form for the readtable that holds at point.
That is the one that the last `in-readtable' above names, of which
the editor's server need not know, or else the server's choice."
  (save-excursion
    (let ((case-fold-search t))
      (if (re-search-backward "^(\\(?:[^ ()]*:\\)?in-readtable[ \t\n]+\\([^ \t\n()]+\\)" nil t)
          `(cl:or (cl:and (cl:find-package "NAMED-READTABLES")
                          (cl:funcall (cl:find-symbol "FIND-READTABLE" "NAMED-READTABLES")
                                      (cl:let ((cl:*readtable* (cl:copy-readtable nil)))
                                              (cl:read-from-string
                                               ,(match-string-no-properties 1)))))
                  cl:*readtable*)
        'cl:*readtable*))))

(defun lisp-perf--request (editor form event)
  "Return the Common Lisp form that profiles the text FORM by EVENT.
EDITOR's server binds the buffer's package and readtable, as it
does for its own commands."
  `(cl:progn
    (cl:unless (cl:fboundp (cl:and (cl:find-package "LISP-PERF")
                                   (cl:find-symbol "PROFILE-FOR-EDITOR" "LISP-PERF")))
               (cl:require "asdf")
               (cl:funcall (cl:find-symbol "LOAD-SYSTEM" "ASDF") "lisp-perf"))
    (,(if (eq editor 'sly) 'slynk::with-buffer-syntax 'swank::with-buffer-syntax)
     ()
     (cl:let ((cl:*readtable* ,(lisp-perf--readtable)))
             (cl:funcall (cl:find-symbol "PROFILE-FOR-EDITOR" "LISP-PERF") ,form ,event)))))

;;;; The tree

(cl-defstruct (lisp-perf--node (:constructor lisp-perf--make-node (name depth)))
  name depth (total 0) (self 0) children unfolded)

(defun lisp-perf--child (parent name)
  "Return PARENT's child called NAME, which is added if need be."
  (or (cl-find name (lisp-perf--node-children parent) :key #'lisp-perf--node-name :test #'string=)
      (car (push (lisp-perf--make-node name (1+ (lisp-perf--node-depth parent)))
                 (lisp-perf--node-children parent)))))

(defun lisp-perf--own-frames (stack)
  "Return the frames of the folded STACK, without the editor's at its root."
  (let ((frames (split-string stack ";")))
    (or (cdr (member "LISP-PERF-SAMPLING::CALL-WITH-PROFILING" frames)) frames)))

(defun lisp-perf--parse (folded)
  "Return the root of the tree of the folded stacks in the string FOLDED."
  (let ((root (lisp-perf--make-node "" -1)))
    (dolist (line (split-string folded "\n" t) root)
      (let* ((space (cl-position ?\s line :from-end t))
             (weight (string-to-number (substring line (1+ space))))
             (node root))
        (cl-incf (lisp-perf--node-total root) weight)
        (dolist (name (lisp-perf--own-frames (substring line 0 space)))
          (setq node (lisp-perf--child node name))
          (cl-incf (lisp-perf--node-total node) weight))
        (cl-incf (lisp-perf--node-self node) weight)))))

(defvar-local lisp-perf--root nil)

(defun lisp-perf--percent (weight)
  "Return WEIGHT as a percentage of this buffer's profile."
  (/ (* 100.0 weight) (max 1 (lisp-perf--node-total lisp-perf--root))))

(defun lisp-perf--walk (node visit)
  "Call VISIT on NODE's children, the heaviest first.
Go on below those for which it returns non-nil."
  (cl-flet ((children (parent)
              (cl-sort (copy-sequence (lisp-perf--node-children parent))
                       #'> :key #'lisp-perf--node-total)))
    (let ((pending (children node)))
      (while pending
        (let ((next (pop pending)))
          (when (funcall visit next)
            (setq pending (nconc (children next) pending))))))))

(defun lisp-perf--unfold-hot-calls ()
  "Unfold each call that has a callee of `lisp-perf-unfold-percent' or more."
  (lisp-perf--walk
   lisp-perf--root
   (lambda (node)
     (setf (lisp-perf--node-unfolded node)
           (and (< (lisp-perf--node-depth node) lisp-perf--unfold-depth)
                (cl-some (lambda (child)
                           (>= (lisp-perf--percent (lisp-perf--node-total child))
                               lisp-perf-unfold-percent))
                         (lisp-perf--node-children node)))))))

;;;; The buffer

(defun lisp-perf--insert-line (node)
  "Insert the line for NODE."
  (insert (propertize
           (format "%6.1f%% %6.1f%%  %s%s %s\n"
                   (lisp-perf--percent (lisp-perf--node-total node))
                   (lisp-perf--percent (lisp-perf--node-self node))
                   (make-string (lisp-perf--node-depth node) ?\s)
                   (cond ((null (lisp-perf--node-children node)) " ")
                         ((lisp-perf--node-unfolded node) "-")
                         (t "+"))
                   (propertize (lisp-perf--node-name node) 'face 'font-lock-function-name-face))
           'lisp-perf--node node)))

(defun lisp-perf--insert-below (parent)
  "Insert the lines that show below PARENT."
  (lisp-perf--walk parent (lambda (node)
                            (lisp-perf--insert-line node)
                            (lisp-perf--node-unfolded node))))

(defun lisp-perf--node-on-line ()
  "Return the node on this line, or nil."
  (get-text-property (line-beginning-position) 'lisp-perf--node))

(defun lisp-perf--node-at-point ()
  "Return the node on this line."
  (or (lisp-perf--node-on-line) (user-error "There is no function on this line")))

(defun lisp-perf-toggle ()
  "Fold or unfold the callees of the function on this line."
  (interactive)
  (let ((node (lisp-perf--node-at-point))
        (start (line-beginning-position))
        (column (current-column))
        (inhibit-read-only t))
    (while (and (zerop (forward-line 1))
                (when-let* ((next (lisp-perf--node-on-line)))
                  (> (lisp-perf--node-depth next) (lisp-perf--node-depth node)))))
    (delete-region start (point))
    (setf (lisp-perf--node-unfolded node) (not (lisp-perf--node-unfolded node)))
    (lisp-perf--insert-line node)
    (when (lisp-perf--node-unfolded node)
      (lisp-perf--insert-below node))
    (goto-char start)
    (move-to-column column)))

(defconst lisp-perf--name-regexp
  (let ((symbol "\\(?:[^][ ()\"|#]\\||[^|]*|\\)+"))
    (concat "\\((COMMON-LISP:SETF " symbol ")\\|" symbol "\\)"))
  "Matches a global function's name, in group 1.")

(defun lisp-perf--definition-name (frame)
  "Return the name of the definition that holds the function FRAME, or nil.
For a local function that is the function around it, and for a
method the generic function."
  (let ((case-fold-search nil))
    (cl-loop for (before . after) in '(("\\`" . "\\'") (" :IN " . ")+\\'") ("METHOD " . " "))
             when (and (string-match (concat before lisp-perf--name-regexp after) frame)
                       (save-match-data (string-match ":" (match-string 1 frame))))
             return (replace-regexp-in-string "；" ";" (match-string 1 frame)))))

(defun lisp-perf-find-definition ()
  "Go to the definition of the function on this line."
  (interactive)
  (let ((frame (lisp-perf--node-name (lisp-perf--node-at-point))))
    (lisp-perf--call (car lisp-perf--connection) "edit-definition"
                     (or (lisp-perf--definition-name frame)
                         (user-error "%s has no Lisp definition to go to" frame)))))

(defvar lisp-perf-mode-map
  (let ((map (make-sparse-keymap)))
    (define-key map (kbd "TAB") #'lisp-perf-toggle)
    (define-key map (kbd "RET") #'lisp-perf-find-definition)
    (define-key map (kbd "n") #'next-line)
    (define-key map (kbd "p") #'previous-line)
    map)
  "The keys of `lisp-perf-mode'.")

(define-derived-mode lisp-perf-mode special-mode "Lisp-Perf"
  "A profile's call tree.
\\{lisp-perf-mode-map}"
  (setq truncate-lines t)
  (buffer-disable-undo))

(defun lisp-perf--show (connection summary folded)
  "Show SUMMARY and the tree of the stacks in FOLDED, which came from CONNECTION."
  (with-current-buffer (get-buffer-create lisp-perf--buffer-name)
    (lisp-perf-mode)
    (setq lisp-perf--connection connection
          lisp-perf--root (lisp-perf--parse folded))
    (set (make-local-variable (lisp-perf--editor-symbol (car connection) "buffer-connection"))
         (cdr connection))
    (lisp-perf--unfold-hot-calls)
    (let ((inhibit-read-only t))
      (erase-buffer)
      (insert (string-trim-right summary) "\n\n"
              (propertize "  Total    Self  Function\n" 'face 'bold))
      (save-excursion (lisp-perf--insert-below lisp-perf--root)))
    (pop-to-buffer (current-buffer))))

;;;; Commands

(defun lisp-perf--form-at-point ()
  "Return the text of the region, or of the list at or around point."
  (save-excursion
    (cond ((use-region-p)
           (format "(cl:progn %s\n)"
                   (buffer-substring-no-properties (region-beginning) (region-end))))
          (t (condition-case nil
                 (cond ((eq (char-after) ?\())
                       ((eq (char-before) ?\)) (backward-sexp))
                       (t (backward-up-list 1 t t)))
               ((scan-error user-error) (user-error "There is no form at point")))
             (buffer-substring-no-properties (point) (progn (forward-sexp) (point)))))))

;;;###autoload
(defun lisp-perf-profile-form (&optional event)
  "Profile the form at point, or the region, and show the call tree.
EVENT is what to sample, \"cpu\" by default; a prefix argument
asks for it."
  (interactive (list (and current-prefix-arg (completing-read "Event: " '("cpu" "wall" "alloc")))))
  (let* ((editor (lisp-perf--connected-editor))
         (connection (cons editor (lisp-perf--call editor "connection"))))
    (lisp-perf--call editor "eval-async"
                     (lisp-perf--request editor (lisp-perf--form-at-point) (or event "cpu"))
                     (lambda (result) (apply #'lisp-perf--show connection result)))
    (message "Profiling...")))

(provide 'lisp-perf)

;;; lisp-perf.el ends here
