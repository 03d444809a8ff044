# SPDX-License-Identifier: GPL-2.0
# Builds the manual on its own. In a kernel tree, the kernel's build does that.

SPHINXBUILD ?= sphinx-build
BUILDDIR ?= output

.PHONY: htmldocs cleandocs

# -E reads every page again, so that no warning is lost to the cache.
htmldocs:
	@command -v $(SPHINXBUILD) >/dev/null || \
		{ echo 'The manual needs Sphinx: apt install python3-sphinx' >&2; exit 1; }
	$(SPHINXBUILD) -q -E -W --keep-going -b html -c sphinx infiniband/rtrs $(BUILDDIR)
	@echo 'The manual is at $(abspath $(BUILDDIR))/index.html'

cleandocs:
	rm -rf $(BUILDDIR)
