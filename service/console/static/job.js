// The bar that follows a collection's job, whichever view is open.

import { Api } from "./api.js";
import { element, percent } from "./dom.js";
import { sentence } from "./states.js";

const POLL_MILLISECONDS = 400;
const bar = document.querySelector("#job");
const text = document.querySelector("#job-text");
const progress = document.querySelector("#job-progress");
const button = document.querySelector("#job-button");

/** Announces "ended" when the job that is being followed has. */
export const jobs = new EventTarget();

let following = null;

const isOpen = (job) => job.state === "queued" || job.state === "running";

export function retrainButton(page) {
  return element(
    "button.primary",
    { onclick: () => startJob(page, "admin/retrain", {}) },
    "Retrain",
  );
}

export async function startJob(page, path, body) {
  try {
    follow(page, await new Api(page.api.collection).post(path, body));
  } catch (error) {
    if (error.code === "job_in_progress") await resumeJob(page);
    else show(sentence(error.message), { isFault: true });
  }
}

/** Pick up a job that was started elsewhere, or before the page was loaded. */
export async function resumeJob(page) {
  if (bar.dataset.collection !== page.api.collection) {
    following = null;
    bar.hidden = true;
    bar.dataset.collection = page.api.collection;
  }
  // Only the admin key may see jobs, and the other views work without it.
  const listed = await page.api.get("admin/jobs").catch(() => ({ jobs: [] }));
  const open = listed.jobs.find(isOpen);
  if (open && open.id !== following?.id) follow(page, open);
}

async function follow({ api: { collection }, stats }, job) {
  const [api, path] = [new Api(collection), `admin/jobs/${job.id}`];
  const mine = (following = { id: job.id });
  const cancel = () =>
    api.call("DELETE", path).catch((error) => show(sentence(error.message), { isFault: true }));
  let doing = activity(job, stats);
  while (isOpen(job)) {
    show(doing, { done: job.progress, cancel });
    await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
    try {
      job = await api.get(path);
      doing = activity(job, stats);
    } catch (error) {
      if (error.status < 500) job = { state: "failed", error: error.message };
      doing = `${sentence(error.message)} Still trying…`;
    }
    if (following !== mine) return;
  }
  following = null;
  show(outcome(job), { isFault: job.state === "failed" });
  jobs.dispatchEvent(new Event("ended"));
}

function activity(job, stats) {
  if (job.state === "running") return `Working: ${job.stage ?? "starting"}…`;
  return stats.trainers
    ? "Waiting for a trainer…"
    : "Waiting for a trainer. If none runs, start “hashkin worker”.";
}

function outcome(job) {
  if (job.state === "cancelled") return "The job was cancelled.";
  if (job.state === "failed") return `The job failed: ${job.error}`;
  const result = job.activated ? "is now active" : "was stored, and is not active";
  return `Model ${job.model} ${result}. ${job.reason ?? ""}`;
}

function show(message, { done, cancel, isFault = false }) {
  if (text.textContent !== message) text.textContent = message;
  progress.hidden = done === undefined;
  progress.value = done ?? 0;
  progress.title = percent(progress.value);
  button.textContent = cancel ? "Cancel" : "Dismiss";
  button.onclick = cancel ?? (() => (bar.hidden = true));
  bar.classList.toggle("fault", isFault);
  bar.hidden = false;
}
