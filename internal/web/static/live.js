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
  return node instanceof Element ? (node.getAttribute("id") ?? node.getAttribute("action") ?? "") : "";
}

/**
 * Makes a node like another, which it may take parts of.
 * @param {Node} old
 * @param {Node} fresh
 */
function morph(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (!(old instanceof Element && fresh instanceof Element)) {
    old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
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

/**
 * Makes a change, after which logs show their ends unless their reader has scrolled away.
 * @param {() => void} change
 */
function followingLogs(change) {
  const logs = () => [...document.querySelectorAll("[data-tail]")];
  const left = logs().filter((log) => log.scrollTop + log.clientHeight < log.scrollHeight - 8);
  change();
  for (const log of logs()) if (!left.includes(log)) log.scrollTop = log.scrollHeight;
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
      followingLogs(() => morph(main, fresh));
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
