;;; lisp-perf-test.el --- Tests of lisp-perf.el  -*- lexical-binding: t; coding: utf-8 -*-

;; tests/e2e/emacs.test.mjs starts the server, and sets the environment that is read here.

(require 'ert)
(require 'lisp-perf)

(defun lisp-perf-test-fail-in-debugger ()
  (dolist (buffer (buffer-list))
    (with-current-buffer buffer
      (when (derived-mode-p 'sldb-mode 'sly-db-mode)
        (error "The Lisp is in the debugger: %s" (buffer-substring-no-properties 1 (point-max)))))))

(defun lisp-perf-test-wait (test)
  (with-timeout (120 (error "Timed out"))
    (while (not (funcall test))
      (lisp-perf-test-fail-in-debugger)
      (accept-process-output nil 0.05))))

(defun lisp-perf-test-press (key)
  (call-interactively (key-binding (kbd key))))

(defun lisp-perf-test-go-to (regexp)
  (goto-char (point-min))
  (re-search-forward "Total    Self\\|Innermost function")
  (re-search-forward regexp nil t))

(defun lisp-perf-test-heat-on (regexp)
  "The share that is shown on the line of this buffer that matches REGEXP, or nil."
  (save-excursion
    (goto-char (point-min))
    (re-search-forward regexp)
    (get-char-property (match-beginning 0) 'lisp-perf-percent)))

(ert-deftest lisp-perf-follows-a-line-that-has-moved ()
  (with-temp-buffer
    (insert "(a)\n  (größe  b)\n(c)\n(c)\n")
    (pcase-dolist (`(,line ,text ,position)
                   '((2 "(greb)" 5) (1 "(greb)" 5) (4 "(c)" 22) (1 "(c)" nil) (9 "(d)" nil)))
      (should (equal (lisp-perf--position `((line . ,line) (text . ,text))) position)))))

(ert-deftest lisp-perf-finds-the-form-at-point ()
  (with-temp-buffer
    (insert "x (a (b \")\") c)")
    (pcase-dolist (`(,point ,form) '((3 "(a (b \")\") c)") (7 "(b \")\")") (13 "(b \")\")")))
      (goto-char point)
      (should (equal (lisp-perf--form-at-point) form)))
    (goto-char 1)
    (should-error (lisp-perf--form-at-point) :type 'user-error)))

(ert-deftest lisp-perf-profiles-folds-and-visits ()
  (let ((editor (intern (getenv "EDITOR_NAME")))
        (file (getenv "EDITOR_FILE")))
    (should-error (lisp-perf-profile-form) :type 'user-error)
    (set (lisp-perf--editor-symbol editor "contribs") nil)
    (require editor)
    (lisp-perf--call editor "connect" "127.0.0.1" (string-to-number (getenv "EDITOR_PORT")))
    (lisp-perf-test-wait (lambda () (lisp-perf--call editor "pid")))
    (let ((coding-system-for-read 'utf-8))
      (find-file file))
    (search-forward "#+(or) ")
    (call-interactively #'lisp-perf-profile-form)
    (lisp-perf-test-wait (lambda () (get-buffer "*lisp-perf*")))
    (pop-to-buffer "*lisp-perf*")
    (should (looking-at-p "You are spending .* in SHOP::WEIGH\n"))
    (should-not (string-match-p "SWANK\\|SLYNK\\|COMMON-LISP:\\|；\\|[0-9]\\{6\\}" (buffer-string)))
    (should (lisp-perf-test-go-to "% +- \\[start-up]\n"))
    (should (lisp-perf-test-go-to "SHOP::|ORDER;ALL|"))

    (should (lisp-perf-test-go-to "% +- SHOP::ORDER\n.* SHOP::WEIGH$"))
    (let ((unfolded (buffer-string)))
      (lisp-perf-test-go-to "SHOP::ORDER")
      (lisp-perf-test-press "TAB")
      (should-not (lisp-perf-test-go-to "SHOP::WEIGH"))
      (should (lisp-perf-test-go-to "\\+ SHOP::ORDER"))
      (lisp-perf-test-press "TAB")
      (should (equal (buffer-string) unfolded)))

    (lisp-perf-test-press "i")
    (should (lisp-perf-test-go-to "- SHOP::WEIGH\n.*- SHOP::ORDER\n"))
    (lisp-perf-test-press "i")

    (should (lisp-perf-test-go-to "SHOP::GRÖßE"))
    (lisp-perf-test-press "M-.")
    (lisp-perf-test-wait (lambda () (equal (buffer-file-name (window-buffer)) file)))
    (with-current-buffer (window-buffer)
      (should (looking-at-p "(defun größe"))
      (should (> (lisp-perf-test-heat-on "(list (weigh") 50))
      (should-not (lisp-perf-test-heat-on "(defun order"))
      (goto-char (point-min))
      (insert "\n\n"))

    (pop-to-buffer "*lisp-perf*")
    (should (lisp-perf-test-go-to "SHOP::ORDER$"))
    (lisp-perf-test-press "RET")
    (should (looking-at-p "(list (weigh items))"))
    (pop-to-buffer "*lisp-perf*")
    (goto-char (point-min))
    (lisp-perf-test-press "RET")
    (should (looking-at-p "(dotimes\\|(setf state"))
    (delete-region (point-min) (+ (point-min) 2))
    (set-buffer-modified-p nil)
    (with-current-buffer "*lisp-perf*" (lisp-perf-test-press "h"))
    (should-not (lisp-perf-test-heat-on "(list (weigh"))
    (with-current-buffer "*lisp-perf*" (lisp-perf-test-press "h"))
    (should (lisp-perf-test-heat-on "(list (weigh"))
    (kill-buffer "*lisp-perf*")
    (should-not (lisp-perf-test-heat-on "(list (weigh"))

    ;; A definition that the editor has compiled by itself has its lines too.
    (goto-char (point-min))
    (search-forward "(defun order")
    (lisp-perf--call editor "compile-defun")
    (lisp-perf-test-wait (lambda () (symbol-value (lisp-perf--editor-symbol
                                                   editor "last-compilation-result"))))
    (search-forward "#+(or) ")
    (call-interactively #'lisp-perf-profile-form)
    (lisp-perf-test-wait (lambda () (get-buffer "*lisp-perf*")))
    (with-current-buffer (get-file-buffer file)
      (should (lisp-perf-test-heat-on "(list (weigh")))
    (kill-buffer "*lisp-perf*")
    (lisp-perf-show-last-profile)
    (lisp-perf-test-wait (lambda () (get-buffer "*lisp-perf*")))

    (kill-buffer "*lisp-perf*")
    (with-current-buffer (generate-new-buffer "named")
      (lisp-mode)
      (insert "(in-package :shop)\n(named-readtables:in-readtable :shop)\n(list (order ?100))")
      (call-interactively #'lisp-perf-profile-form))
    (lisp-perf-test-wait (lambda () (get-buffer "*lisp-perf*")))
    (with-current-buffer "*lisp-perf*"
      (should (lisp-perf-test-go-to "SHOP::WEIGH")))))
