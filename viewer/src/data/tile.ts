// Decodes the answer of /api/tiles.
import type { Lane, Look, Strip, Tile, TileRequest } from "./types";

const stripSteps = 250;

export function newLane(count: number, isCounter: boolean): Lane {
  return {
    starts: new Float64Array(count),
    ends: new Float64Array(count),
    counts: new Uint32Array(count),
    values: new Float32Array(count * (isCounter ? 3 : 2)),
  };
}

class Reader {
  private at = 0;
  private readonly view: DataView;

  constructor(buffer: ArrayBuffer) {
    this.view = new DataView(buffer);
  }

  // By multiplying, since the shift operators have only 32 bits.
  natural(): number {
    let value = 0;
    for (let scale = 1; ; scale *= 128) {
      const byte = this.view.getUint8(this.at++);
      value += (byte & 127) * scale;
      if (byte < 128) return value;
    }
  }

  integer(): number {
    const isNegative = this.view.getUint8(this.at) & 1;
    const half = Math.ceil(this.natural() / 2);
    return isNegative ? -half : half;
  }

  real(): number {
    this.at += 4;
    return this.view.getFloat32(this.at - 4, true);
  }

  text(): string {
    const size = this.natural();
    this.at += size;
    return new TextDecoder().decode(new Uint8Array(this.view.buffer, this.at - size, size));
  }

  lane(from: number, isCounter: boolean): Lane {
    const lane = newLane(this.natural(), isCounter);
    for (let i = 0, value = 0, start = from; i < lane.starts.length; ++i) {
      lane.starts[i] = start += this.integer();
      lane.ends[i] = start + this.natural();
      lane.counts[i] = this.natural();
      for (let n = isCounter ? 3 : 2; n > 0; --n)
        lane.values[value++] = isCounter ? this.real() : this.natural();
    }
    return lane;
  }

  strip(): Strip {
    return [0, 1, 2].map(() => new Float32Array(this.natural()).map(() => this.natural() / stripSteps));
  }
}

export function decodeTile(buffer: ArrayBuffer, request: TileRequest): Tile {
  const reader = new Reader(buffer);
  return {
    detail: (["full", "slow"] as const)[reader.natural()] ?? "coarse",
    looks: JSON.parse(reader.text()) as Look[],
    rows: request.rows.map(() => {
      const isCounter = reader.natural() === 1;
      return Array.from({ length: reader.natural() }, () => reader.lane(request.start, isCounter));
    }),
    strips: request.groups.map(() => reader.strip()),
  };
}
