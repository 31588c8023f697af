// Labels texts with a glu-fast bundle, in Node and in a browser. It follows docs/bundle-contract.md.

import * as ort from "onnxruntime-web";

import { openTokenizer } from "./tokenizer.js";

const NEWEST_FORMAT = 2;
const FILES = ["model.onnx", "model.onnx.data", "tokenizer.json"];
const TOLERANCE = { fp32: 1e-3, fp16: 2e-2, int8: 5e-2 };

export class Classifier {
  /** `read(name)` gives a promise of the bytes of the bundle's file of that name, as a Uint8Array. */
  static async load(read) {
    const index = parse(await read("bundle.json"));
    if (index.format > NEWEST_FORMAT) throw unsupported(`bundle format ${index.format}`);
    if (index.manifest.cleaning) throw unsupported("text cleaning");
    if (index.manifest.pair) throw unsupported("pairs of texts");

    async function verified(name) {
      const bytes = await read(name);
      if ((await sha256(bytes)) !== index.sha256[name]) throw new Error(`The bundle's ${name} is damaged.`);
      return bytes;
    }
    const [graph, data, tokenizer] = await Promise.all(FILES.map(verified));
    const session = await ort.InferenceSession.create(graph, { externalData: [{ path: "model.onnx.data", data }] });

    const classifier = new Classifier(index.manifest, openTokenizer(parse(tokenizer)), session);
    const tolerance = TOLERANCE[index.precision];
    for (const probe of index.checks.probes ?? []) {
      const scores = await classifier.scores(probe.text);
      const close = probe.scores.every((score, column) => Math.abs(score - scores[column]) <= tolerance);
      if (!close || String(classifier.windows(probe.text)) !== String(probe.ids)) {
        throw new Error(`This runtime does not give the bundle's own answer to ${JSON.stringify(probe.text)}.`);
      }
    }
    return classifier;
  }

  constructor(manifest, tokenizer, session) {
    Object.assign(this, { manifest, tokenizer, session });
  }

  /** The ids of each part of the text that the model reads at once. */
  windows(text) {
    const { max_length = 2 ** 31, overlap = 0, max_windows } = this.manifest.window ?? {};
    const { encode, before, after } = this.tokenizer;
    const ids = encode(text);
    const room = max_length - before.length - after.length;
    const needed = Math.max(1, Math.ceil((ids.length - overlap) / (room - overlap)));
    return Array.from({ length: Math.min(needed, max_windows ?? needed) }, (_, position) => {
      const start = position * (room - overlap);
      const window = [...before, ...ids.slice(start, start + room), ...after];
      return window.length ? window : [this.manifest.pad_id];
    });
  }

  async logits(ids) {
    const arrays = { input_ids: ids, attention_mask: ids.map(() => 1), token_type_ids: ids.map(() => 0) };
    const tensor = (values) => new ort.Tensor("int64", BigInt64Array.from(values, BigInt), [1, values.length]);
    const inputs = Object.fromEntries(this.session.inputNames.map((name) => [name, tensor(arrays[name])]));
    const { logits } = await this.session.run(inputs);
    if (logits.type !== "float32") throw unsupported("fp16 transformers; export in fp32 or int8");
    return Array.from(logits.data);
  }

  /** Every label's score, in the order of `manifest.labels`. */
  async scores(text) {
    const rows = [];
    for (const ids of this.windows(text)) rows.push(await this.logits(ids));
    const logits = pool(rows, this.manifest.window ?? {});
    return this.manifest.task === "multilabel" ? logits.map((logit) => 1 / (1 + Math.exp(-logit))) : softmax(logits);
  }

  /** The labels that apply, best first, as `[{ label, score }]`. */
  async predict(text) {
    const { labels, thresholds, task, aspects = [] } = this.manifest;
    const scores = await this.scores(text);
    const ranked = [...labels.keys()].sort((first, second) => scores[second] - scores[first]);
    const reaches = (column) => thresholds[column] < 1 && scores[column] >= thresholds[column];
    let chosen = task === "multilabel" ? ranked.filter(reaches) : ranked.slice(0, 1);
    for (const values of aspects) {
      const best = chosen.find((column) => values.includes(column));
      chosen = chosen.filter((column) => column === best || !values.includes(column));
    }
    return chosen.map((column) => ({ label: labels[column], score: scores[column] }));
  }
}

/** Each label's highest logit, less what luck adds among more windows than the training texts had. */
function pool(rows, { discount = 0, trained_windows = 1 }) {
  const luck = discount * Math.log(Math.max(rows.length / trained_windows, 1));
  return rows[0].map((_, column) => {
    const highest = rows.reduce((most, row) => Math.max(most, row[column]), -Infinity);
    const mean = rows.reduce((sum, row) => sum + row[column], 0) / rows.length;
    return Math.max(highest - luck, mean);
  });
}

function softmax(logits) {
  const highest = logits.reduce((most, logit) => Math.max(most, logit));
  const weights = logits.map((logit) => Math.exp(logit - highest));
  const total = weights.reduce((sum, weight) => sum + weight);
  return weights.map((weight) => weight / total);
}

function parse(bytes) {
  return JSON.parse(new TextDecoder().decode(bytes));
}

async function sha256(bytes) {
  const digest = new Uint8Array(await crypto.subtle.digest("SHA-256", bytes));
  return Array.from(digest, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

function unsupported(what) {
  return new Error(`This example does not implement ${what}.`);
}
