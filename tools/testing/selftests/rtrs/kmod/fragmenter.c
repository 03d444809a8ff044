// SPDX-License-Identifier: GPL-2.0
/* While this is loaded, it pins every other page of the memory that was free. */
#include <linux/mm.h>
#include <linux/module.h>

static LIST_HEAD(pinned);

static int __init fragmenter_init(void)
{
	/* The kernel's own reserves are where the last large blocks would be. */
	gfp_t gfp = GFP_KERNEL | __GFP_MEMALLOC | __GFP_NORETRY | __GFP_NOWARN;
	struct page *pair;

	while ((pair = alloc_pages(gfp, 1))) {
		split_page(pair, 1);
		list_add(&pair->lru, &pinned);
		__free_page(pair + 1);
	}
	return 0;
}
module_init(fragmenter_init);

static void __exit fragmenter_exit(void)
{
	struct page *page, *next;

	list_for_each_entry_safe(page, next, &pinned, lru)
		__free_page(page);
}
module_exit(fragmenter_exit);

MODULE_DESCRIPTION("Fragments memory down to single pages, for tests");
MODULE_LICENSE("GPL");
