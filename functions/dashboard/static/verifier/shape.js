// Holds a record's members to the types that kinds.js gives them.

import { isObject } from "./json.js";

/** @import {Json} from "./json.js" */

/**
 * A type's name, a list's one item, or an object's members. All but an
 * object may also be "unknown", and so may an object that is wrapped as {"?": object}.
 * @typedef {string | Shape[] | {[name: string]: Shape}} Shape
 */

/**
 * Reports whether a value has that shape. Any member may be null or absent, and others may be there.
 * @param {Json | undefined} value
 * @param {Shape} shape
 * @returns {boolean}
 */
export function fits(value, shape) {
  if (value === undefined || value === null) return true;
  if (typeof shape === "object" && !Array.isArray(shape)) {
    if ("?" in shape) return value === "unknown" || fits(value, shape["?"]);
    return isObject(value) && Object.entries(shape).every(([name, inner]) => fits(value[name], inner));
  }
  if (value === "unknown") return true;
  if (Array.isArray(shape)) return Array.isArray(value) && value.every((item) => fits(item, shape[0]));
  return shape === "count" ? Number.isInteger(value) : typeof value === shape;
}
