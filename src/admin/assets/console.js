// Refreshes a live page in place, and shows that a pressed button is at work.
"use strict";

const REFRESH_MS = 2000;
// Longer than the daemon itself waits for a silent database.
const FETCH_TIMEOUT_MS = 15000;

const content = document.getElementById("content");
const silence = document.getElementById("silence");
const toggle = document.getElementById("refresh");
// Not location.href: fetch refuses an address that holds a password.
const address = location.origin + location.pathname + location.search;
let answeredAt = new Date();

// Changes only what differs, so that scrolling, focus and selected text stay as they are.
function morph(shown, fresh) {
  if (shown.isEqualNode(fresh)) return;
  if (shown.nodeName !== fresh.nodeName) return shown.replaceWith(fresh);
  if (shown.nodeType === Node.TEXT_NODE) {
    shown.data = fresh.data;
    return;
  }
  for (const name of shown.getAttributeNames()) {
    // The reader has opened a <details>.
    if (!fresh.hasAttribute(name) && name !== "open") shown.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) shown.setAttribute(name, value);
  // A child with an id stays the same element wherever it moves. The others pair up in order.
  const before = [...shown.childNodes];
  const named = new Map(before.filter((child) => child.id).map((child) => [child.id, child]));
  const unnamed = before.filter((child) => !child.id);
  const pairs = [...fresh.childNodes].map((child) => [child.id ? named.get(child.id) : unnamed.shift(), child]);
  const kept = new Set(pairs.map(([old]) => old));
  before.filter((child) => !kept.has(child)).forEach((child) => child.remove());
  let next = shown.firstChild;
  for (const [old, child] of pairs) {
    if (old && old === next) next = next.nextSibling;
    else shown.insertBefore(old ?? child, next);
    if (old) morph(old, child);
  }
}

function show(fresh) {
  const focused = document.activeElement;
  morph(content, fresh);
  // An element that has moved has lost the focus.
  if (document.activeElement !== focused) focused.focus({ preventScroll: true });
  labelToggle();
}

function labelToggle() {
  if (toggle) toggle.textContent = document.getElementById("delay") ? "Delayed" : "Live";
}

async function refresh() {
  const reply = await fetch(address, { signal: AbortSignal.timeout(FETCH_TIMEOUT_MS) });
  if (reply.status === 401) {
    // Each further try would make the browser ask again.
    if (toggle) toggle.ariaPressed = false;
    content.querySelector("[data-pending]")?.removeAttribute("data-pending");
    return warn("The token is no longer accepted. Reload the page to give another.");
  }
  const page = new DOMParser().parseFromString(await reply.text(), "text/html");
  // One of our own pages is shown whatever its status, because it says what is wrong.
  if (!page.getElementById("silence")) throw new Error(reply.statusText);
  if (isWanted()) show(page.getElementById("content"));
  document.title = page.title;
  silence.textContent = "";
  answeredAt = new Date();
}

function warn(problem) {
  const text = `${problem} This page is from ${answeredAt.toLocaleTimeString()}.`;
  // A screen reader would announce the same words again.
  if (silence.textContent !== text) silence.textContent = text;
  document.title = "No answer · feedkeeper";
}

function isWanted() {
  const isLive = toggle ? toggle.ariaPressed === "true" : content.querySelector("[data-pending]");
  return isLive && !content.querySelector("[aria-disabled]");
}

async function keepRefreshing() {
  if (isWanted()) {
    await refresh().catch(() =>
      warn("The daemon is not answering. Check that it runs, with “systemctl status feedkeeper”."),
    );
  }
  setTimeout(keepRefreshing, REFRESH_MS);
}

if (toggle) {
  toggle.hidden = false;
  labelToggle();
  toggle.addEventListener("click", () => (toggle.ariaPressed = toggle.ariaPressed !== "true"));
}
setTimeout(keepRefreshing, REFRESH_MS);

document.addEventListener("submit", (event) => {
  const button = event.target.querySelector("[data-busy]");
  if (!button) return;
  if (button.ariaDisabled) return event.preventDefault();
  button.ariaDisabled = true;
  button.textContent = button.dataset.busy;
});

// Going back must not bring up a page as it was before its button was pressed.
addEventListener("pageshow", (event) => event.persisted && location.reload());

// What an action did is said once, and not again at each reload. A cookie has replaced the token.
const query = new URLSearchParams(document.querySelector(".notice[role=status]") ? "" : location.search);
query.delete("token");
history.replaceState(null, "", location.pathname + (query.size ? `?${query}` : "") + location.hash);
