// Changes to the page that keep the reader's focus and selection. Text never becomes markup.

export const $ = selector => document.querySelector(selector);
export const isUnavailable = control => control.getAttribute("aria-disabled") === "true";

// Keeps one child for each item. A child stays with its key, so that the focus stays where it is.
export function showList(parent, template, items, keyOf, fill) {
  const old = new Map([...parent.children].map(child => [child.dataset.key, child]));
  const keys = items.map(item => String(keyOf(item)));
  const focused = document.activeElement;
  for (const [key, child] of old) if (!keys.includes(key)) child.remove();
  items.forEach((item, index) => {
    const child = old.get(keys[index]) ?? $(template).content.firstElementChild.cloneNode(true);
    child.dataset.key = keys[index];
    if (parent.children[index] !== child) parent.insertBefore(child, parent.children[index] ?? null);
    fill(child, item);
  });
  if (document.activeElement !== focused) focused.focus({preventScroll: true});
}

// Writing the same text again would clear a selection, and have an alert read out again.
export function write(element, text) {
  if (element.textContent !== text) element.textContent = text;
}
