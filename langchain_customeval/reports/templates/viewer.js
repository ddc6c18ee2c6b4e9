// Every page works without this file.

// Changing a page in place, which keeps its scroll positions, focus, selection and typed text.

const kindOf = (node) => `${node.nodeName} ${node.getAttribute?.("id")} ${node.classList?.[0]}`;
const isBlank = (node) => node.nodeType === Node.TEXT_NODE && !node.data.trim();

function morph(old, fresh) {
  if (old.isEqualNode(fresh) || old.dataset?.loaded) return;
  if (old.nodeType !== Node.ELEMENT_NODE) return void (old.data = fresh.data);
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  const unused = Map.groupBy(old.childNodes, (node) => (isBlank(node) ? "" : kindOf(node)));
  const children = [...fresh.childNodes].map((child) => {
    const match = isBlank(child) ? undefined : unused.get(kindOf(child))?.shift();
    if (match) morph(match, child);
    return match ?? child;
  });
  for (const node of [...unused.values()].flat()) node.remove();
  children.forEach((child, place) => {
    if (old.childNodes[place] !== child) old.insertBefore(child, old.childNodes[place]);
  });
}

let latestRequest = 0;
let isLoading = false;
let shownQuery = location.search;

async function fetchPage(address) {
  const html = await (await fetch(address, { headers: { Accept: "text/html" } })).text();
  return new DOMParser().parseFromString(html, "text/html");
}

// Whether the page was shown, and not overtaken by a later one.
async function show(address) {
  const request = ++latestRequest;
  isLoading = true;
  const fresh = await fetchPage(address).finally(() => {
    if (request === latestRequest) isLoading = false;
  });
  if (request !== latestRequest) return false;
  const focused = document.activeElement;
  const picked = document.querySelectorAll("input[type=radio]:checked");
  document.title = fresh.title;
  morph(document.body, fresh.body);
  for (const radio of picked) radio.checked = true;
  focused.focus({ preventScroll: true });
  return true;
}

async function go(address, { isNew = true } = {}) {
  const left = document.querySelector("tr[aria-current] [data-row]");
  try {
    if (!(await show(address))) return;
  } catch {
    return location.assign(address);
  }
  if (isNew) history.pushState(null, "", address);
  for (const form of document.querySelectorAll("form:not([method=post])")) form.reset();
  if (isNew) document.getElementById(location.hash.slice(1))?.scrollIntoView();
  if (document.activeElement === document.body) left?.focus({ preventScroll: true });
  arrive();
}

const isOfThisPage = (address) =>
  "inPlace" in document.body.dataset && address.pathname === location.pathname;

document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href]:not([href^='#'])");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  const address = new URL(link.getAttribute("href"), location);
  if (!isOfThisPage(address)) return;
  event.preventDefault();
  go(address);
});

document.addEventListener("submit", (event) => {
  const address = new URL(event.target.getAttribute("action") ?? "?", location);
  if (event.target.matches("[method=post]") || !isOfThisPage(address)) return;
  event.preventDefault();
  address.search = new URLSearchParams([...new FormData(event.target)].filter(([, text]) => text));
  go(address);
});

addEventListener("popstate", () => {
  if (location.search !== shownQuery) go(location.href, { isNew: false });
});

// While something runs, its pages follow it.
setInterval(async () => {
  if (!("refreshes" in document.body.dataset) || document.hidden || isLoading) return;
  const isStopped = await show(location.href).then(() => false, () => true);
  document.querySelector("[data-stopped]")?.toggleAttribute("hidden", !isStopped);
}, 3000);

// Each list opens where it was left, and each tree at its open step.

function nameOfList() {
  const query = new URLSearchParams(location.search);
  for (const name of ["row", "menu", "split", "col"]) query.delete(name);
  query.delete("page", "1");
  query.sort();
  return `${location.pathname}?${query}`;
}

let shownList;

function arrive() {
  shownQuery = location.search;
  const list = document.querySelector("[data-scroll]");
  if (list && shownList !== nameOfList()) {
    const [left, top] = JSON.parse(sessionStorage.getItem(nameOfList())) ?? [0, 0];
    list.scrollTo(shownList ? list.scrollLeft : left, top);
    shownList = nameOfList();
  }
  if (list) {
    list.onscroll = () =>
      sessionStorage.setItem(shownList, JSON.stringify([list.scrollLeft, list.scrollTop]));
    reveal(list, list.querySelector("tr[aria-current]"));
  }
  for (const tree of document.querySelectorAll(".tree")) {
    reveal(tree, tree.querySelector("[open] > summary"));
  }
}

// Unlike scrollIntoView, it moves only this box, and only up or down.
function reveal(box, line) {
  if (!line) return;
  const frame = box.getBoundingClientRect();
  const { top, bottom } = line.getBoundingClientRect();
  const header = box.querySelector("thead")?.offsetHeight ?? 0;
  if (top < frame.top + header || bottom > frame.bottom) {
    box.scrollTop += top - frame.top - frame.height / 2;
  }
}

arrive();

// A step's details are on its own page, until it is opened.
document.addEventListener(
  "toggle",
  async ({ target }) => {
    const link = target.open && target.querySelector(":scope > .step-body > [data-load]");
    const details = link && (await fetchPage(link.href).catch(() => null))?.querySelector("[data-step]");
    if (!details || !link.isConnected) return;
    link.parentElement.dataset.loaded = "true";
    link.replaceWith(...details.childNodes);
  },
  true,
);

// The keys that `data-keys` names, and J and K.
document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.matches("input:not([type=checkbox]), select, textarea")) {
    if (event.key === "Escape") event.target.blur();
    return;
  }
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  if (key === "j" || key === "k") {
    const rows = [...document.querySelectorAll("[data-row]")];
    const opened = document.querySelector("tr[aria-current] [data-row]");
    const from = rows.includes(document.activeElement) ? document.activeElement : opened;
    const next = rows[rows.indexOf(from) + (key === "j" ? 1 : -1)];
    next?.focus();
    if (document.querySelector(".panel")) next?.click();
    return;
  }
  // The side panel comes last, and has the keys while it is open.
  const target = [...document.querySelectorAll(`[data-keys~="${CSS.escape(key)}"]`)].pop();
  if (!target || event.repeat) return; // a key that is held down must not label rows unseen
  event.preventDefault();
  if (target.matches("input")) target.focus();
  else target.click();
});
