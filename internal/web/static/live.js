// Keeps a page live: it asks for the page again, and changes only what differs, so that focus,
// scrolling and selected text stay. Pages work without it.
"use strict";

// A page rests for a multiple of the time that it took to make, which bounds what it costs the grid.
const restFactor = 40;
const shortestRest = 1000;
const longestRest = 15000;

const main = /** @type {HTMLElement} */ (document.querySelector("main"));
const trouble = /** @type {HTMLElement} */ (document.getElementById("trouble"));
const pause = document.getElementById("pause");
let timer = 0;
let latest = 0;

/**
 * A form is known by what it does, so that no button changes its meaning under the focus.
 * @param {Node} node
 * @returns {string}
 */
function keyOf(node) {
  if (node instanceof HTMLFormElement) return `${node.getAttribute("action")} ${node.textContent}`;
  return node instanceof Element ? node.id : "";
}

/**
 * A log stands still while its reader has scrolled away from its end, or has selected some of it.
 * @param {Node} node
 * @returns {boolean}
 */
function beingRead(node) {
  if (!(node instanceof Element && node.hasAttribute("data-tail"))) return false;
  const selection = getSelection();
  return node.scrollTop + node.clientHeight < node.scrollHeight - 8 || (selection?.isCollapsed === false && selection.containsNode(node, true));
}

/**
 * Makes a node like another, which it may take parts of.
 * @param {Node} old
 * @param {Node} fresh
 */
function morph(old, fresh) {
  if (old.isEqualNode(fresh) || beingRead(old)) return;
  if (!(old instanceof Element && fresh instanceof Element)) {
    old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name) && name !== "tabindex") old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);

  // Each new child takes the first old one of its kind and key, if one is left.
  const kindOf = (/** @type {Node} */ node) => `${node.nodeName} ${keyOf(node)}`;
  const spare = Map.groupBy([...old.childNodes].reverse(), kindOf);
  const children = [...fresh.childNodes].map((child) => {
    const match = spare.get(kindOf(child))?.pop();
    if (match) morph(match, child);
    return match ?? child;
  });
  for (const unused of spare.values()) unused.forEach((node) => node.remove());
  // Elements are put in order first and text around them, since an element that moves loses the focus.
  let element = old.firstElementChild;
  for (const child of children) {
    if (child === element) element = element.nextElementSibling;
    else if (child instanceof Element) old.insertBefore(child, element);
  }
  children.reduceRight((/** @type {Node | null} */ next, child) => {
    if (!(child instanceof Element) && (child.parentNode !== old || child.nextSibling !== next)) old.insertBefore(child, next);
    return child;
  }, null);
}

/** @param {Element} fresh */
function show(fresh) {
  const logs = () => [...document.querySelectorAll("[data-tail]")];
  const read = logs().filter(beingRead);
  const focused = document.activeElement;
  const section = focused?.closest("section");
  morph(main, fresh);
  for (const log of logs()) if (!read.includes(log)) log.scrollTop = log.scrollHeight;
  // If what had the focus is gone, the keyboard goes on from near there.
  if (focused && !focused.isConnected) {
    const near = section?.isConnected ? section : main;
    near.tabIndex = -1;
    near.focus({ preventScroll: true });
  }
}

/** @param {string} message */
function complain(message) {
  trouble.hidden = !message;
  if (trouble.textContent !== message) trouble.textContent = message;
}

/** @returns {Promise<void>} */
async function refresh() {
  const turn = ++latest;
  const began = performance.now();
  try {
    const answer = await fetch(location.href);
    const text = await answer.text();
    if (turn !== latest) return;
    const took = performance.now() - began;
    const page = new DOMParser().parseFromString(text, "text/html");
    const fresh = page.querySelector("main");
    if (answer.redirected || !fresh) return location.reload();
    if (answer.status >= 500 && !document.getElementById("problem")) {
      complain("The grid does not answer. This is how it last stood.");
    } else {
      complain("");
      document.title = page.title;
      show(fresh);
    }
    rest(answer.ok ? took * restFactor : 0);
  } catch {
    complain("The dashboard does not answer. This is how the grid last stood.");
    rest(3 * shortestRest);
  }
}

/** @param {number} milliseconds */
function rest(milliseconds) {
  clearTimeout(timer);
  if (main.hasAttribute("data-live") && !document.hidden && pause?.getAttribute("aria-pressed") !== "true") {
    timer = setTimeout(refresh, Math.min(Math.max(milliseconds, shortestRest), longestRest));
  }
}

addEventListener("submit", (event) => {
  const question = /** @type {HTMLElement} */ (event.target).dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

// A link that only switches a page's view keeps the reader's place.
addEventListener("click", (event) => {
  const link = /** @type {Element} */ (event.target).closest("a[data-stay]");
  if (link instanceof HTMLAnchorElement && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
    event.preventDefault();
    history.pushState(null, "", link.href);
    refresh();
  }
});
document.querySelector(".skip")?.addEventListener("click", (event) => {
  event.preventDefault();
  main.focus();
});
addEventListener("popstate", refresh);
document.addEventListener("visibilitychange", () => rest(0));

if (pause) {
  pause.hidden = false;
  pause.addEventListener("click", () => {
    pause.setAttribute("aria-pressed", String(pause.getAttribute("aria-pressed") !== "true"));
    rest(0);
  });
}

// What an action did is said once, and not again at a reload.
const address = new URL(location.href);
if (address.searchParams.has("did")) {
  ["did", "n"].forEach((name) => address.searchParams.delete(name));
  history.replaceState(null, "", address);
  setTimeout(() => document.getElementById("notice")?.remove(), 6000);
}

for (const log of document.querySelectorAll("[data-tail]")) log.scrollTop = log.scrollHeight;
rest(0);
