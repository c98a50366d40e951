// Posts the operators' forms to /api/records, and keeps what is typed in them across refreshes.
"use strict";

// The name is offered again for one shift, so that it does not sign the next shift's entries.
const AUTHOR_LIFETIME_MS = 8 * 3_600_000;
const SAVE_TIMEOUT_MS = 20_000;

// The unsaved fields of each form, by its `data-record`.
const drafts = new Map();
// The id of each entry that is not known to be stored, by its content. The server stores an id once.
const pendingIds = new Map();

function getRecentAuthor() {
  const { author = "", typedAt = 0 } = JSON.parse(sessionStorage.getItem("author")) ?? {};
  return Date.now() - typedAt < AUTHOR_LIFETIME_MS ? author : "";
}

function rememberAuthor(author) {
  if (author !== getRecentAuthor()) sessionStorage.setItem("author", JSON.stringify({ author, typedAt: Date.now() }));
}

function fillRecordForms() {
  for (const form of document.querySelectorAll("form[data-record]")) {
    form.elements.author.value = getRecentAuthor();
    for (const [name, value] of drafts.get(form.dataset.record) ?? []) form.elements[name].value = value;
  }
}

// Returns an error message, or null once the record is stored.
async function postRecord(record) {
  const url = new URL(`api/records?lang=${document.documentElement.lang}`, location.origin + location.pathname);
  try {
    const response = await fetch(url, {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify(record),
      signal: AbortSignal.timeout(SAVE_TIMEOUT_MS),
    });
    return response.ok ? null : (await response.json()).error;
  } catch {
    return document.body.dataset.unsavedMessage;
  }
}

document.addEventListener("input", ({ target }) => {
  const fixedValues = target.form?.dataset.record;
  if (!fixedValues) return;
  drafts.set(fixedValues, new FormData(target.form));
  // Otherwise the next closed hour would replace the one that is being noted.
  const { hour } = JSON.parse(fixedValues);
  const url = new URL(location);
  if (hour && !url.searchParams.has("hour")) {
    url.searchParams.set("hour", hour);
    history.replaceState(null, "", url);
  }
});

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!form.dataset.record) return;
  event.preventDefault();
  const record = { ...JSON.parse(form.dataset.record), ...Object.fromEntries(new FormData(form)), action: event.submitter.value };
  const content = JSON.stringify(record);
  if (!pendingIds.has(content)) pendingIds.set(content, crypto.getRandomValues(new Uint32Array(4)).join("-"));
  form.inert = true;
  const error = await postRecord({ ...record, id: pendingIds.get(content) });
  form.inert = false;
  form.querySelector("output").textContent = error;
  if (error) return;
  rememberAuthor(record.author);
  form.reset();
  drafts.delete(form.dataset.record);
  pendingIds.delete(content);
  await refreshPage({ force: true });
});
