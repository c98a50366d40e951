"use strict";

document.querySelector("#print")?.addEventListener("click", () => print());
