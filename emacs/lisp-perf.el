;;; lisp-perf.el --- Profile Common Lisp forms from SLIME or SLY  -*- lexical-binding: t -*-

;; Version: 1.0
;; Package-Requires: ((emacs "27.1"))
;; Keywords: lisp, tools

;;; Commentary:

;; `lisp-perf-profile-form' evaluates the form at point in the connected Lisp, under the
;; profiler, and shows the verdict and the call tree.  There TAB folds, RET goes to a function's
;; hottest line, i inverts the tree, and h hides or shows the heat in the source buffers.
;; The Lisp must be able to load the ASDF system lisp-perf.

;;; Code:

(require 'cl-lib)
(require 'json)
(require 'let-alist)
(require 'seq)
(require 'subr-x)

(defgroup lisp-perf nil
  "Profiling Common Lisp with lisp-perf."
  :group 'lisp)

(defcustom lisp-perf-unfold-percent 5
  "A new tree is unfolded down to the calls that take at least this share."
  :type 'number)

(defcustom lisp-perf-heat-percent 1
  "Source lines show their heat if they take at least this share."
  :type 'number)

(defcustom lisp-perf-own-packages nil
  "The names of the packages that are your code, or nil to go by their files."
  :type '(repeat string))

(defcustom lisp-perf-threads 'all
  "Whether to sample `all' threads, or only the `current' one, which runs the form."
  :type '(choice (const all) (const current)))

(defface lisp-perf-warm
  '((((class color) (min-colors 88) (background light)) :background "#fff3d6" :extend t)
    (((class color) (min-colors 88) (background dark)) :background "#3d3420" :extend t))
  "The face of a source line that takes some of the time.")

(defface lisp-perf-hot
  '((((class color) (min-colors 88) (background light)) :background "#ffd3c4" :extend t)
    (((class color) (min-colors 88) (background dark)) :background "#5c2a20" :extend t)
    (t :weight bold))
  "The face of a source line that takes a tenth of the time or more.")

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

(defun lisp-perf--request (editor name &rest arguments)
  "Return the Common Lisp form that calls LISP-PERF's NAME with ARGUMENTS.
EDITOR's server binds the buffer's package and readtable, as it
does for its own commands."
  `(cl:progn
    (cl:unless (cl:fboundp (cl:and (cl:find-package "LISP-PERF")
                                   (cl:find-symbol ,name "LISP-PERF")))
               (cl:require "asdf")
               (cl:funcall (cl:find-symbol "LOAD-SYSTEM" "ASDF") "lisp-perf"))
    (,(if (eq editor 'sly) 'slynk::with-buffer-syntax 'swank::with-buffer-syntax)
     ()
     (cl:let ((cl:*readtable* ,(lisp-perf--readtable)))
             (cl:funcall (cl:find-symbol ,name "LISP-PERF") ,@arguments
                         :own (cl:list ,@lisp-perf-own-packages))))))

;;;; Places and their heat

;; A place is an alist with a `file', a `line' and that line's `text', as "lisp-perf outline"
;; gives them.  The buffer may have been edited since.

(defun lisp-perf--plain-line ()
  "Return this line as a place has it: its ASCII characters, without blanks."
  (replace-regexp-in-string
   "[^!-~]" "" (buffer-substring-no-properties (line-beginning-position) (line-end-position)) t))

(defun lisp-perf--position (place)
  "Return where the line of PLACE now starts in this buffer, or nil.
If it has moved, it must be the only one with its text."
  (save-excursion
    (save-restriction
      (widen)
      (goto-char (point-min))
      (forward-line (1- (alist-get 'line place)))
      (if (string= (lisp-perf--plain-line) (alist-get 'text place))
          (point)
        (goto-char (point-min))
        (let ((found (cl-loop until (eobp)
                              when (string= (lisp-perf--plain-line) (alist-get 'text place))
                              collect (point)
                              do (forward-line))))
          (and (null (cdr found)) (car found)))))))

(defvar lisp-perf--heat nil
  "For each file of the latest profile, its true name and its places.
Each place has a `percent'.")

(defun lisp-perf--mark-line (place)
  "Show the heat of PLACE in this buffer."
  (when-let* ((start (lisp-perf--position place))
              (percent (alist-get 'percent place))
              (overlay (make-overlay start (save-excursion (goto-char start) (line-end-position)))))
    (overlay-put overlay 'lisp-perf-percent percent)
    (overlay-put overlay 'evaporate t)
    (overlay-put overlay 'face (if (>= percent 10) 'lisp-perf-hot 'lisp-perf-warm))
    (overlay-put overlay 'after-string
                 (propertize (format "  %.0f%%" percent) 'face 'warning 'cursor t))))

(defvar lisp-perf-heat-mode)

(defun lisp-perf--mark-buffer ()
  "Show this buffer's heat anew, or none if `lisp-perf-heat-mode' is off."
  (when buffer-file-name
    (save-restriction
      (widen)
      (dolist (overlay (overlays-in (point-min) (point-max)))
        (when (overlay-get overlay 'lisp-perf-percent)
          (delete-overlay overlay)))
      (when (and lisp-perf-heat-mode buffer-file-truename)
        (dolist (place (cdr (assoc buffer-file-truename lisp-perf--heat)))
          (when (>= (alist-get 'percent place) lisp-perf-heat-percent)
            (lisp-perf--mark-line place)))))))

;;;###autoload
(define-minor-mode lisp-perf-heat-mode
  "Show each source line's share of the latest profile, with what it calls."
  :global t
  (if lisp-perf-heat-mode
      (add-hook 'find-file-hook #'lisp-perf--mark-buffer)
    (remove-hook 'find-file-hook #'lisp-perf--mark-buffer))
  (dolist (buffer (buffer-list))
    (with-current-buffer buffer
      (lisp-perf--mark-buffer))))

(defun lisp-perf--file-name (place)
  "Return Emacs's name for the file of PLACE, which may be on another machine."
  (lisp-perf--call (car lisp-perf--connection) "from-lisp-filename" (alist-get 'file place)))

(defun lisp-perf--keep-heat (places)
  "Make PLACES the heat that source buffers show."
  (setq lisp-perf--heat
        (mapcar (lambda (group)
                  (cons (abbreviate-file-name (file-truename (lisp-perf--file-name (cadr group))))
                        (cdr group)))
                (seq-group-by (lambda (place) (alist-get 'file place)) places)))
  (lisp-perf-heat-mode 1))

(defun lisp-perf--forget-heat ()
  "Take the heat out of all buffers."
  (setq lisp-perf--heat nil)
  (lisp-perf-heat-mode -1))

;;;; The tree

(defvar-local lisp-perf--outline nil
  "What \"lisp-perf outline\" made of this buffer's profile.")

(defvar-local lisp-perf--inverted nil
  "Non-nil if the tree starts from the innermost functions.")

(cl-defstruct (lisp-perf--node (:constructor lisp-perf--make-node (depth function total self)))
  depth function total self children unfolded)

(defun lisp-perf--function (index)
  "Return the outline's function with that INDEX, as an alist."
  (aref (alist-get 'functions lisp-perf--outline) index))

(defun lisp-perf--make-tree (rows)
  "Return a root above ROWS, in which each node is followed by those below it."
  (let* ((root (lisp-perf--make-node -1 nil 100 0))
         (path (list root)))
    (seq-doseq (row rows)
      (let ((node (lisp-perf--make-node (aref row 0) (lisp-perf--function (aref row 1))
                                        (aref row 2) (aref row 3))))
        (while (>= (lisp-perf--node-depth (car path)) (lisp-perf--node-depth node))
          (pop path))
        (push node (lisp-perf--node-children (car path)))
        (push node path)))
    root))

(defun lisp-perf--walk (node visit)
  "Call VISIT on NODE's children, the heaviest first.
Go on below those for which it returns non-nil."
  (let ((pending (reverse (lisp-perf--node-children node))))
    (while pending
      (let ((next (pop pending)))
        (when (funcall visit next)
          (setq pending (nconc (reverse (lisp-perf--node-children next)) pending)))))))

(defun lisp-perf--unfold-hot-calls (root)
  "Unfold each node below ROOT that has a child of `lisp-perf-unfold-percent'."
  (lisp-perf--walk
   root
   (lambda (node)
     (setf (lisp-perf--node-unfolded node)
           (and (< (lisp-perf--node-depth node) lisp-perf--unfold-depth)
                (cl-some (lambda (child)
                           (>= (lisp-perf--node-total child) lisp-perf-unfold-percent))
                         (lisp-perf--node-children node)))))))

;;;; The buffer

(defun lisp-perf--insert-line (node)
  "Insert the line for NODE."
  (insert (propertize
           (format "%6.1f%%%s  %s%s %s\n"
                   (lisp-perf--node-total node)
                   (if lisp-perf--inverted "" (format " %6.1f%%" (lisp-perf--node-self node)))
                   (make-string (lisp-perf--node-depth node) ?\s)
                   (cond ((null (lisp-perf--node-children node)) " ")
                         ((lisp-perf--node-unfolded node) "-")
                         (t "+"))
                   (propertize (alist-get 'name (lisp-perf--node-function node))
                               'face 'font-lock-function-name-face))
           'lisp-perf--node node
           'lisp-perf--function (lisp-perf--node-function node))))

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
  (or (lisp-perf--node-on-line) (user-error "This line is not in the tree")))

(defun lisp-perf-toggle ()
  "Fold or unfold what is below the function on this line."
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

(defun lisp-perf--insert-summary ()
  "Insert the summary, on whose first two lines RET goes to the verdict's line."
  (insert (string-trim-right (alist-get 'summary lisp-perf--outline)) "\n\n")
  (when-let* ((verdict (alist-get 'verdict lisp-perf--outline)))
    (save-excursion
      (goto-char (point-min))
      (put-text-property (point) (line-end-position) 'face 'bold)
      (put-text-property (point) (line-beginning-position 3) 'lisp-perf--function
                         (append verdict (lisp-perf--function (alist-get 'function verdict)))))))

(defun lisp-perf--draw ()
  "Fill the buffer, and leave point at the start of the tree."
  (let ((root (lisp-perf--make-tree
               (alist-get (if lisp-perf--inverted 'inverted 'tree) lisp-perf--outline)))
        (inhibit-read-only t))
    (lisp-perf--unfold-hot-calls root)
    (erase-buffer)
    (lisp-perf--insert-summary)
    (insert (propertize (if lisp-perf--inverted
                            "  Share  Innermost function, with its callers below it\n"
                          "  Total    Self  Function\n")
                        'face 'bold))
    (save-excursion (lisp-perf--insert-below root))))

(defun lisp-perf-invert ()
  "Switch between the tree of callees, and that of callers from the innermost."
  (interactive)
  (setq lisp-perf--inverted (not lisp-perf--inverted))
  (lisp-perf--draw))

(defun lisp-perf--function-at-point ()
  "Return the function on this line."
  (or (get-text-property (line-beginning-position) 'lisp-perf--function)
      (user-error "There is no function on this line")))

(defun lisp-perf-find-definition ()
  "Go to the definition of the function on this line."
  (interactive)
  (let-alist (lisp-perf--function-at-point)
    (lisp-perf--call (car lisp-perf--connection) "edit-definition"
                     (or .definition (user-error "%s has no Lisp definition to go to" .name)))))

(defun lisp-perf-find-hottest-line ()
  "Go to the hottest line of the function on this line, or else to its definition."
  (interactive)
  (let* ((place (alist-get 'hottest (lisp-perf--function-at-point)))
         (file (and place (lisp-perf--file-name place)))
         (buffer (and file (file-readable-p file) (find-file-noselect file)))
         (position (and buffer (with-current-buffer buffer (lisp-perf--position place)))))
    (if (not position)
        (lisp-perf-find-definition)
      (pop-to-buffer buffer)
      (unless (<= (point-min) position (point-max))
        (widen))
      (push-mark)
      (goto-char position)
      (back-to-indentation))))

(defvar lisp-perf-mode-map
  (let ((map (make-sparse-keymap)))
    (define-key map (kbd "TAB") #'lisp-perf-toggle)
    (define-key map (kbd "RET") #'lisp-perf-find-hottest-line)
    (define-key map (kbd "M-.") #'lisp-perf-find-definition)
    (define-key map (kbd "i") #'lisp-perf-invert)
    (define-key map (kbd "h") #'lisp-perf-heat-mode)
    (define-key map (kbd "n") #'next-line)
    (define-key map (kbd "p") #'previous-line)
    map)
  "The keys of `lisp-perf-mode'.")

(define-derived-mode lisp-perf-mode special-mode "Lisp-Perf"
  "A profile's summary and call tree.
\\{lisp-perf-mode-map}"
  (setq truncate-lines t)
  (add-hook 'kill-buffer-hook #'lisp-perf--forget-heat nil t)
  (buffer-disable-undo))

(defun lisp-perf--show (connection text)
  "Show the outline in the JSON string TEXT, which came from CONNECTION."
  (with-current-buffer (get-buffer-create lisp-perf--buffer-name)
    (lisp-perf-mode)
    (setq lisp-perf--connection connection
          lisp-perf--outline (let ((json-object-type 'alist)
                                   (json-array-type 'vector)
                                   (json-key-type 'symbol))
                               (json-read-from-string text)))
    (set (make-local-variable (lisp-perf--editor-symbol (car connection) "buffer-connection"))
         (cdr connection))
    (lisp-perf--keep-heat (alist-get 'lines lisp-perf--outline))
    (lisp-perf--draw)
    (goto-char (point-min))
    (pop-to-buffer (current-buffer))))

(defun lisp-perf--ask (name &rest arguments)
  "Show the outline that LISP-PERF's function NAME returns for ARGUMENTS."
  (let* ((editor (lisp-perf--connected-editor))
         (connection (cons editor (lisp-perf--call editor "connection"))))
    (lisp-perf--call editor "eval-async" (apply #'lisp-perf--request editor name arguments)
                     (lambda (text) (lisp-perf--show connection text)))))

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
  (lisp-perf--ask "PROFILE-FOR-EDITOR" (lisp-perf--form-at-point) (or event "cpu")
                  :threads (if (eq lisp-perf-threads 'current) :current :all))
  (message "Profiling..."))

;;;###autoload
(defun lisp-perf-show-last-profile ()
  "Show the last profile that the connected Lisp has sampled, as at the REPL."
  (interactive)
  (lisp-perf--ask "OUTLINE-FOR-EDITOR"))

(provide 'lisp-perf)

;;; lisp-perf.el ends here
