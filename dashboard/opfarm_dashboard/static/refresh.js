// Keeps what is shown current. An element with `data-refresh` is fetched again, and patched where
// it differs. The body has it, with no value, for the page's own address. A part that changes
// quickly, such as a job's progress, may name a cheaper address.
"use strict";

const SECOND = 1000;
// Waiting this many times as long as an answer took, a page uses a twentieth of a server's thread.
const WAITS_PER_ANSWER = 20;
const dueAt = new WeakMap();
const lastHtml = new WeakMap();
let usedAt = Date.now();
let currentAt = new Date();

// A page that nobody touches asks less and less often.
function pause(part, took) {
  const idle = Math.min(Math.max((Date.now() - usedAt) / 10, 2 * SECOND), 30 * SECOND);
  return Math.max(part.dataset.refresh ? SECOND : idle, WAITS_PER_ANSWER * took);
}

async function fetchHtml(address) {
  const response = await fetch(address, { signal: AbortSignal.timeout(60 * SECOND) })
    .catch(() => Promise.reject(new Error("the farm does not answer")));
  if (response.redirected && new URL(response.url).pathname === "/sign-in") {
    throw new Error("the sign-in has ended");
  }
  if (!response.ok) throw new Error(`the farm answers with the status ${response.status}`);
  return response.text();
}

function show(part, html) {
  const page = new DOMParser().parseFromString(html, "text/html");
  const fresh = page.getElementById(part.id);
  if (!fresh) throw new Error("the answer is not this page"); // Such as a proxy's own sign-in.
  const focused = document.activeElement;
  prepare(page);
  patch(part, fresh);
  if (document.activeElement !== focused) focused.focus({ preventScroll: true });
  if (part === document.body) document.title = page.title;
  // A part that has stopped changing, as when its job has ended, leaves news on the whole page.
  else if (!part.dataset.refresh) dueAt.set(document.body, 0);
}

function sayStale(why) {
  const notice = document.getElementById("stale");
  const text = why && `This page is as it was at ${currentAt.toLocaleTimeString()}: ${why}.`;
  if (notice.textContent !== text) notice.textContent = text;
}

async function refresh(part) {
  dueAt.set(part, Infinity);
  const askedAt = Date.now();
  try {
    const html = await fetchHtml(part.dataset.refresh || location.href);
    if (html !== lastHtml.get(part)) show(part, html);
    lastHtml.set(part, html);
    if (part === document.body) { // A current part says nothing of the rest.
      currentAt = new Date();
      sayStale("");
    }
  } catch (error) {
    sayStale(error.message);
  }
  dueAt.set(part, Date.now() + Math.min(pause(part, Date.now() - askedAt), 300 * SECOND));
}

function refreshDue() {
  if (document.hidden) return;
  for (const part of document.querySelectorAll("[data-refresh]")) {
    if (!dueAt.has(part)) dueAt.set(part, Date.now() + pause(part, 0));
    if (dueAt.get(part) <= Date.now()) refresh(part);
  }
}

function refreshNow() {
  usedAt = Date.now();
  if (dueAt.get(document.body) !== Infinity) dueAt.set(document.body, 0);
  refreshDue();
}

// What makes a node the same one after a change. A row goes by its subject, not by its position,
// so that the focus never ends up on another row's button.
function keyOf(node) {
  if (!(node instanceof Element)) return node.nodeName;
  const own = ["id", "href", "action", "name"].map((name) => node.getAttribute(name)).find(Boolean);
  const subject = node.matches("tr, li") && node.querySelector("th, a");
  const name = subject && (subject.getAttribute("href") ?? subject.textContent);
  return `${node.nodeName} ${own || name || node.getAttribute("class")}`;
}

// Nodes that stay are changed in place, so they keep their focus, scroll and selection.
function patch(live, fresh) {
  if (editedForms.has(live) || live.isEqualNode(fresh)) return;
  if (!(live instanceof Element)) return void (live.nodeValue = fresh.nodeValue);
  if (live.hasAttribute("data-keep")) return;
  for (const name of new Set([...live.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (name === "open") continue;
    const value = fresh.getAttribute(name);
    if (value === null) live.removeAttribute(name);
    else if (value !== live.getAttribute(name)) live.setAttribute(name, value);
  }
  patchChildren(live, fresh);
}

function patchChildren(live, fresh) {
  const unused = {};
  for (const node of live.childNodes) (unused[keyOf(node)] ??= []).push(node);
  const wanted = [...fresh.childNodes].map((node) => {
    const same = unused[keyOf(node)]?.shift();
    if (same) patch(same, node);
    return same ?? node;
  });
  for (const node of Object.values(unused).flat()) {
    if (![...editedForms].some((form) => node.contains(form))) node.remove();
  }
  let next = live.firstChild;
  for (const node of wanted) {
    // Moving an element would reset its scroll, so the text around it moves in its place.
    const stays = node instanceof Element && node.parentNode === live;
    while (stays && next instanceof Text) next = next.nextSibling;
    if (node === next) next = next.nextSibling;
    else live.insertBefore(node, next);
  }
}

setInterval(refreshDue, SECOND / 4);
document.addEventListener("visibilitychange", refreshNow); // Also on coming back from another page.
for (const kind of ["keydown", "pointerdown"]) addEventListener(kind, () => (usedAt = Date.now()));
