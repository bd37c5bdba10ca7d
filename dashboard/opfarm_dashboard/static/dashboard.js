// Every page works without this file. It adds copying, the switch of themes, arrow keys and the
// later rows of a large matrix, and it takes what was typed along to the sign-in.
"use strict";

// Without the visitor's choice, the dark stylesheet's own `media` follows the system.
const darkSheet = document.getElementById("dark");
const applyTheme = () => (darkSheet.media = localStorage.theme === "dark" ? "all" : "not all");
if (localStorage.theme) applyTheme();
document.documentElement.classList.add("scripted");

function switchTheme() {
  localStorage.theme = matchMedia(darkSheet.media).matches ? "light" : "dark";
  applyTheme();
}

// A form's own address fills it in from the query, so that is where the sign-in leads back to.
function carryDraft(link) {
  const form = document.querySelector("form[data-draft]");
  if (!form) return;
  const isTyped = ([name, value]) => value && !["csrf", "nonce"].includes(name);
  const fields = new URLSearchParams([...new FormData(form)].filter(isTyped));
  link.search = new URLSearchParams({ next: `${form.getAttribute("action")}?${fields}` });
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

// As HTML, a large matrix is a megabyte. So its later rows come as numbers, one for each square,
// which pick from a template of the distinct squares.
function addRows(more) {
  const { columns, rows } = JSON.parse(more.querySelector("script").textContent);
  const squares = more.querySelector("template").content.children;
  const body = more.ownerDocument.querySelector(".matrix tbody");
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

// For the page as it loads, and for each fresh copy of it before refresh.js compares the two.
function prepare(page) {
  const each = (selector, use) => page.querySelectorAll(selector).forEach(use);
  each("[data-theme-switch]", (button) => button.addEventListener("click", switchTheme));
  each("[data-copy]", (button) => button.addEventListener("click", () => copy(button)));
  each("[data-sign-in]", (link) => link.addEventListener("click", () => carryDraft(link)));
  each("[data-more-rows]", addRows);
  each("[data-arrow-keys]", useArrowKeys);
}

document.addEventListener("DOMContentLoaded", () => prepare(document));
