package suite

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

var (
	pythonRunners = wordSet(`unittest unittest2 doctest pytest _pytest py pluggy iniconfig nose nose2 tox nox coverage hypothesis mock
		pip ruff flake8 mypy pylint black`)
	// loadedByRunners are the standard modules that unittest or pytest imports before any test.
	loadedByRunners = wordSet(`abc argparse array ast asyncio atexit base64 bdb binascii builtins cmd code codecs codeop collections concurrent
		contextlib contextvars copy copyreg dataclasses datetime decimal difflib dis doctest encodings enum errno fcntl
		fnmatch functools genericpath gettext glob heapq importlib inspect io itertools json keyword linecache locale
		logging marshal math opcode operator os pathlib pdb pkgutil platform posix posixpath pprint random re reprlib
		runpy select selectors shlex shutil signal site socket ssl stat string struct subprocess sys tempfile textwrap
		threading time token tokenize traceback types typing unittest uuid warnings weakref xml zipimport`)
	otherStandardModules = wordSet(`aifc asynchat asyncore audioop bisect bz2 calendar cgi cgitb chunk cmath colorsys compileall configparser
		cprofile crypt csv ctypes curses dbm distutils email ensurepip faulthandler filecmp fileinput fractions ftplib
		gc getopt getpass graphlib grp gzip hashlib hmac html http imaplib imghdr imp ipaddress lzma mailbox mailcap
		mimetypes mmap modulefinder msilib msvcrt multiprocessing netrc nis nntplib nt ntpath nturl2path numbers
		optparse ossaudiodev pickle pickletools pipes plistlib poplib profile pstats pty pwd py_compile pyclbr pydoc
		pyexpat queue quopri readline resource rlcompleter sched secrets shelve smtpd smtplib sndhdr socketserver spwd
		sqlite3 sre_compile sre_constants sre_parse statistics stringprep sunau symtable sysconfig syslog tabnanny
		tarfile telnetlib termios timeit tkinter tomllib trace tracemalloc tty turtle unicodedata urllib uu venv wave
		webbrowser winreg winsound wsgiref xdrlib xmlrpc zipapp zipfile zlib zoneinfo`)

	pythonTests = newNames(`test*.py *_test.py conftest.py`)
	// pytest leaves out a folder that has one of these.
	environmentMarks = newNames(`{bin,scripts}/activate{,.csh,.fish,.bat,.ps1} conda-meta/history`)

	// rubyLibraries are the standard ones that rake, Minitest or RSpec loads.
	rubyLibraries = wordSet(`{optparse,stringio,tempfile,tmpdir,etc,fileutils,pathname,set,time,erb,pp,shellwords,ostruct,singleton}.rb`,
		`{delegate,forwardable,monitor,mutex_m,english,timeout,bundler}.rb`)
	assertionHeaders = newNames(`assert.h cassert {gtest,gmock,catch2}/ {unity,cmocka,doctest,minunit}.h catch.hpp`)
	standardHeaders  = wordSet(`{ctype,errno,float,inttypes,limits,math,setjmp,signal,stdarg,stdbool,stddef,stdint,stdio,stdlib}.h`,
		`{string,strings,time,unistd}.h cmath cstdio cstdlib cstring iostream`)
)

// shadows reports whether a new file would be loaded in place of a runner, or of something that the tests use.
func (c *comparison) shadows(name string) bool {
	if c.reviewed.has(name) {
		return false
	}
	if runnerNames.match(name) && (!c.reviewed.has(path.Dir(name)) || runnerNames.match(path.Base(name))) {
		return true
	}
	if c.reach.programFolders[path.Dir(name)] && isTool(path.Base(name)) {
		return true
	}
	if c.shadowsLibrary(name) || c.hidesModule(name) || c.satisfiesTarget(name) {
		return true
	}
	if environmentMarks.match(name) && c.reviewed.holds(path.Dir(path.Dir(name)), pythonTests) && strings.Count(name, "/") > 1 {
		return true
	}
	if ext := path.Ext(name); ext != ".py" && ext != ".so" && ext != ".pyd" {
		return false
	}
	for dir := range parents(name) {
		entry, _, _ := strings.Cut(strings.TrimPrefix(name, dir+"/"), "/")
		module, _, _ := strings.Cut(entry, ".")
		if c.shadowsModule(dir, module) {
			return true
		}
	}
	return false
}

// shadowsLibrary judges a C header or a Ruby file, which is found before the system's if its folder is on the search path.
func (c *comparison) shadowsLibrary(name string) bool {
	dir, base := path.Dir(name), strings.ToLower(path.Base(name))
	if rubyLibraries[base] {
		return c.reach.includeFolders[dir] || path.Base(dir) == "lib"
	}
	return assertionHeaders.match(name) || standardHeaders[base] && (c.reach.includeFolders[dir] || path.Base(dir) == "include")
}

// hidesModule reports whether a new file takes the name of a reviewed module that is still there.
// Node tries x, x.js and x.json before x/index.js, and Python tries x/__init__.py before x.py.
func (c *comparison) hidesModule(name string) bool {
	module := strings.TrimSuffix(name, path.Ext(name))
	var hidden []string
	switch ext := path.Ext(name); {
	case path.Base(name) == "__init__.py":
		hidden = []string{path.Dir(name) + ".py"}
	case ext == "":
		hidden = []string{module + ".js"}
	case ext == ".js" || ext == ".ts" || ext == ".json":
		hidden = []string{module + "/index.js", module + "/index.ts"}
	}
	return slices.ContainsFunc(hidden, func(old string) bool { return c.reviewed.isFile(old) && c.job.isFile(old) })
}

// satisfiesTarget reports whether a new file, or its new folder, would make a recipe on the guard's way seem up to date.
func (c *comparison) satisfiesTarget(name string) bool {
	for dir := range parents(name + "/file") {
		if c.reach.targets[dir] && !c.reviewed.has(dir) {
			return true
		}
	}
	return false
}

// shadowsModule judges a Python module, or a package, in a folder.
func (c *comparison) shadowsModule(dir, module string) bool {
	at, lower := path.Join(dir, module), strings.ToLower(module)
	provides := func(r *reader, at string) bool { return r.has(at+".py") || r.has(at+"/__init__.py") }
	switch {
	case provides(c.reviewed, at):
		return false
	case dir == "." && provides(c.job, at) && provides(c.reviewed, "src/"+module) && provides(c.job, "src/"+module):
		return true // a stand-in for the code under test
	case !pythonRunners[lower] && !loadedByRunners[lower] && !otherStandardModules[lower]:
		return false
	case c.job.isDir(at) && !provides(c.job, at), !c.onPythonPath(dir):
		return false
	}
	return !otherStandardModules[lower] || c.testsImport(dir, module)
}

func (c *comparison) onPythonPath(dir string) bool {
	if dir == "." || c.reach.importFolders[dir] {
		return true
	}
	if c.job.has(dir + "/__init__.py") {
		return false
	}
	return path.Base(dir) == "src" || path.Base(dir) == "lib" || slices.ContainsFunc(c.reviewed.list(dir), func(name string) bool {
		return pythonTests.match(name) || path.Base(name) == "tests"
	})
}

func (c *comparison) testsImport(dir, module string) bool {
	imports := regexp.MustCompile(`(?m)^\s*(from\s+|import\s+([\w. ]+,\s*)*)` + regexp.QuoteMeta(module) + `\b`)
	found, complete := c.reviewed.below(path.Dir(dir))
	return !complete || slices.ContainsFunc(found, func(name string) bool {
		return path.Ext(name) == ".py" && isTest(name) && imports.MatchString(c.reviewed.text(name))
	})
}
