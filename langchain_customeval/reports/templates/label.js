// Labelling works without this file.

// If the viewer has stopped, the browser's own error page would not say that the label is lost.
const checked = new WeakSet();
document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!form.matches("[data-saves]") || checked.delete(form)) return;
  event.preventDefault();
  try {
    await fetch(document.querySelector("link[rel=stylesheet]").href, { method: "HEAD" });
  } catch {
    document.querySelector("[data-not-saved]").hidden = false;
    return;
  }
  checked.add(form);
  form.requestSubmit(event.submitter);
});
