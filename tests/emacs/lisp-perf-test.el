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
  (search-forward "Total    Self")
  (re-search-forward regexp nil t))

(ert-deftest lisp-perf-frames-lead-to-definitions ()
  (pcase-dolist (`(,frame ,name)
                 '(("APP::MAIN" "APP::MAIN")
                   ("APP::|a (b)；|" "APP::|a (b);|")
                   ("(COMMON-LISP:SETF APP::SIZE)" "(COMMON-LISP:SETF APP::SIZE)")
                   ("(COMMON-LISP:FLET APP::HELPER :IN APP::MAIN)" "APP::MAIN")
                   ("(SB-PCL::FAST-METHOD APP::AREA (APP::CIRCLE))" "APP::AREA")
                   ("(COMMON-LISP:LAMBDA COMMON-LISP:NIL :IN \"/a/b.lisp\")" nil)
                   ("memcpy" nil)
                   ("[unknown]" nil)))
    (should (equal (lisp-perf--definition-name frame) name))))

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
    (should (string-match-p "You are spending .* in SHOP::WEIGH" (buffer-string)))

    (should (lisp-perf-test-go-to "% +- SHOP::ORDER\n.* SHOP::WEIGH$"))
    (let ((unfolded (buffer-string)))
      (lisp-perf-test-go-to "SHOP::ORDER")
      (lisp-perf-test-press "TAB")
      (should-not (lisp-perf-test-go-to "SHOP::WEIGH"))
      (should (lisp-perf-test-go-to "\\+ SHOP::ORDER"))
      (lisp-perf-test-press "TAB")
      (should (equal (buffer-string) unfolded)))

    (should (lisp-perf-test-go-to "SHOP::GRÖßE"))
    (lisp-perf-test-press "RET")
    (lisp-perf-test-wait (lambda () (equal (buffer-file-name (window-buffer)) file)))
    (with-current-buffer (window-buffer)
      (should (looking-at-p "(defun größe")))

    (kill-buffer "*lisp-perf*")
    (with-current-buffer (generate-new-buffer "named")
      (lisp-mode)
      (insert "(in-package :shop)\n(named-readtables:in-readtable :shop)\n(list (order ?100))")
      (call-interactively #'lisp-perf-profile-form))
    (lisp-perf-test-wait (lambda () (get-buffer "*lisp-perf*")))
    (with-current-buffer "*lisp-perf*"
      (should (lisp-perf-test-go-to "SHOP::WEIGH")))))
