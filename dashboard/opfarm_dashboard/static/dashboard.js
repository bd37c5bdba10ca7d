// Every page works without this file. It adds live updates, copying, the dark theme, arrow keys
// and the later rows of a large matrix.
"use strict";

const root = document.documentElement;
const prefersDark = matchMedia("(prefers-color-scheme: dark)").matches;
root.dataset.theme = localStorage.theme ?? (prefersDark ? "dark" : "light");

function switchTheme() {
  localStorage.theme = root.dataset.theme = root.dataset.theme === "dark" ? "light" : "dark";
}

async function copy(button) {
  const source = document.getElementById(button.dataset.copy);
  if (navigator.clipboard) {
    await navigator.clipboard.writeText(source.textContent);
  } else { // A farm on plain HTTP has no clipboard API.
    getSelection().selectAllChildren(source);
    document.execCommand("copy");
  }
  button.textContent = "Copied";
}

// Replaces the element with its namesake from the server, until that one no longer asks for it.
async function keepFresh(element) {
  while (true) {
    await new Promise((resolve) => setTimeout(resolve, 1000));
    if (document.hidden || element.contains(document.activeElement)) continue;
    const response = await fetch(element.dataset.refresh).catch(() => null);
    if (!response?.ok) continue;
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    const fresh = page.getElementById(element.id);
    if (!fresh?.dataset.refresh) return location.reload();
    if (fresh.innerHTML !== element.innerHTML) element.replaceChildren(...fresh.childNodes);
  }
}

// As HTML, a large matrix is a megabyte. So its later rows come as numbers, one for each square,
// which pick from a template of the distinct squares.
function addRows(more) {
  const { columns, rows } = JSON.parse(more.querySelector("script").textContent);
  const squares = more.querySelector("template").content.children;
  const body = document.querySelector(".matrix tbody");
  for (const [op, numbers] of rows) {
    const heading = Object.assign(document.createElement("th"), { scope: "row", textContent: op });
    const cells = columns.map(([name, address], at) => {
      const cell = squares[numbers[at]].cloneNode(true);
      const link = cell.querySelector("a");
      if (link) {
        link.href = address + encodeURIComponent(op);
        link.title = `${op} ${name}: ${link.title}`;
        link.setAttribute("aria-label", link.title);
      }
      return cell;
    });
    body.appendChild(document.createElement("tr")).append(heading, ...cells);
  }
  more.remove();
}

// The matrix is one stop for the Tab key, and the arrow keys move within it.
function useArrowKeys(table) {
  const steps = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] };
  table.querySelectorAll("a").forEach((link, index) => (link.tabIndex = index ? -1 : 0));
  table.addEventListener("keydown", (event) => {
    const step = steps[event.key];
    if (!step || event.altKey || event.metaKey) return;
    event.preventDefault();
    const start = event.target.closest("td");
    let [row, column, cell] = [start.parentElement.sectionRowIndex, start.cellIndex];
    while ((cell = table.tBodies[0].rows[(row += step[0])]?.cells[(column += step[1])])) {
      const link = cell.querySelector("a");
      if (!link) continue;
      [event.target.tabIndex, link.tabIndex] = [-1, 0];
      return link.focus();
    }
  });
}

document.addEventListener("DOMContentLoaded", () => {
  const each = (selector, use) => document.querySelectorAll(selector).forEach(use);
  each("[data-theme-switch]", (button) => button.addEventListener("click", switchTheme));
  each("[data-copy]", (button) => button.addEventListener("click", () => copy(button)));
  each("[data-refresh]", keepFresh);
  each("[data-more-rows]", addRows);
  each("[data-arrow-keys]", useArrowKeys);
});
