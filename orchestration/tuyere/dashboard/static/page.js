// Renders the Plotly figures embedded in the page, and polls the server for updated content.
"use strict";

const REFRESH_INTERVAL_MS = 30_000;
const REQUEST_TIMEOUT_MS = 20_000;
const INPUT_IDLE_TIMEOUT_MS = 120_000;
const CHART_FONT_SIZE_REM = 0.82;
const PLOTLY_CONFIG = { displayModeBar: false, responsive: true, doubleClick: false, showTips: false };

let lastInputTime = 0;
let renderedHtml = document.querySelector("#page").innerHTML;

// Applies `changes` to the query string and reloads the content. A value may be a list, or null for none.
function updateQuery(changes) {
  const url = new URL(location);
  for (const [name, value] of Object.entries(changes)) {
    url.searchParams.delete(name);
    for (const item of [value ?? []].flat()) url.searchParams.append(name, item);
  }
  history.pushState(null, "", url);
  return refreshPage({ force: true });
}

function renderCharts() {
  const isTouchDevice = matchMedia("(pointer: coarse)").matches;
  const rootFontSize = parseFloat(getComputedStyle(document.documentElement).fontSize);
  for (const chart of document.querySelectorAll("[data-figure]")) {
    const { data, layout } = JSON.parse(chart.dataset.figure);
    const isZoomable = "zoomable" in chart.dataset && !isTouchDevice;
    layout.font.size = CHART_FONT_SIZE_REM * rootFontSize;
    layout.dragmode = isZoomable && "zoom";
    Plotly.newPlot(chart, data, layout, PLOTLY_CONFIG);
    if (isZoomable) chart.on("plotly_relayout", (event) => handleZoom(chart, event));
    if ("selectable" in chart.dataset) chart.on("plotly_click", handlePointClick);
  }
}

function handleZoom(chart, event) {
  const [from, to] = [0, 1].map((index) => event[`xaxis.range[${index}]`]?.slice(0, "YYYY-MM-DD HH:MM".length));
  if (from) updateQuery({ from, to, days: null, day: null, compare: shiftComparedStart(chart, from) });
}

// Returns the start of the comparison period, once the chart itself starts at `from`.
function shiftComparedStart(chart, from) {
  const compared = document.querySelector("[name=compare][type=datetime-local]")?.defaultValue;
  if (!compared) return null;
  const parseTime = (text) => Date.parse(`${text.replace(" ", "T")}Z`);
  const offset = parseTime(from) - parseTime(JSON.parse(chart.dataset.figure).layout.xaxis.range[0]);
  return new Date(parseTime(compared) + offset).toISOString().slice(0, "YYYY-MM-DD HH:MM".length);
}

function handlePointClick({ points }) {
  // A heat map stores one timestamp per column in `meta`; a line stores one per point in `customdata`.
  const [{ data: trace, pointNumber }] = points;
  const hour = trace.meta?.[pointNumber[1]] ?? points.find((point) => point.customdata)?.customdata;
  if (hour) updateQuery({ hour });
}

// Returns the current URL's #page element, or null if the request fails.
async function fetchPage() {
  // fetch rejects a URL with embedded credentials, which location.href can contain.
  const url = location.origin + location.pathname + location.search;
  try {
    const response = await fetch(url, { signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS) });
    return new DOMParser().parseFromString(await response.text(), "text/html").querySelector("#page");
  } catch {
    return null;
  }
}

// Replaces the content if it changed. Without `force`, a field that is being edited defers the update.
async function refreshPage({ force = false } = {}) {
  const requestedUrl = location.href;
  const page = await fetchPage();
  // The `offline` class hides grades and forecasts, which may no longer be current.
  document.body.classList.toggle("offline", !page);
  const isEditing = document.activeElement.matches("input, select, textarea") && Date.now() - lastInputTime < INPUT_IDLE_TIMEOUT_MS;
  const isSaving = document.querySelector("form[inert]");
  if (!page || isSaving || (isEditing && !force) || requestedUrl !== location.href || page.innerHTML === renderedHtml) return;
  renderedHtml = page.innerHTML;
  for (const chart of document.querySelectorAll("[data-figure]")) Plotly.purge(chart);
  for (const { id } of document.querySelectorAll("details[id][open]")) page.querySelector(`#${id}`)?.setAttribute("open", "");
  document.querySelector("#page").replaceWith(page);
  fillRecordForms();
  renderCharts();
}

document.addEventListener("change", ({ target }) => {
  if (!target.matches("select[data-overrides]")) return;
  // A select with `data-selected` adds its value to that list.
  const value = target.dataset.selected ? [...JSON.parse(target.dataset.selected), target.value] : target.value;
  updateQuery({ [target.name]: value, ...JSON.parse(target.dataset.overrides) });
});
for (const type of ["focusin", "input"]) document.addEventListener(type, () => (lastInputTime = Date.now()));
addEventListener("popstate", () => refreshPage({ force: true }));
document.addEventListener("visibilitychange", () => {
  if (!document.hidden) refreshPage();
});
setInterval(refreshPage, REFRESH_INTERVAL_MS);
fillRecordForms();
renderCharts();
