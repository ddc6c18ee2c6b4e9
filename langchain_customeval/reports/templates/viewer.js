// Every page works without this file.

// The keys that `data-keys` names, and J and K.
document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.matches("input, select, textarea")) {
    if (event.key === "Escape") event.target.blur();
    return;
  }
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  if (key === "j" || key === "k") {
    const rows = [...document.querySelectorAll("[data-row]")];
    rows[rows.indexOf(document.activeElement) + (key === "j" ? 1 : -1)]?.focus();
    return;
  }
  const target = document.querySelector(`[data-keys~="${CSS.escape(key)}"]`);
  if (!target || event.repeat) return; // a key that is held down must not label rows unseen
  event.preventDefault();
  if (target.matches("input")) target.focus();
  else target.click();
});

// A running experiment's page reloads, but never under a reader who has begun to type or pick.
const refreshes = document.querySelector("meta[name=refreshes]");
if (refreshes) {
  let hasInput = false;
  document.addEventListener("input", () => (hasInput = true));
  const timer = setInterval(() => {
    const isInUse = hasInput || document.activeElement.matches("input, select");
    if (isInUse || document.hidden || String(getSelection())) return;
    clearInterval(timer);
    location.reload();
  }, 1000 * Number(refreshes.content));
}
