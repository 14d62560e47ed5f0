import { ICodeCellModel, isCodeCellModel } from '@jupyterlab/cells';
import { NotebookActions, NotebookPanel } from '@jupyterlab/notebook';
import { KernelMessage } from '@jupyterlab/services';
import { JSONExt, JSONObject } from '@lumino/coreutils';
import { KernelLink } from './link';

/** In the metadata of an output that the kernel is still writing. It holds the display id. */
const UNFINISHED = 'jupyter_llm_unfinished';

interface IContent {
  data: JSONObject;
  metadata: JSONObject;
}

/** The latest state of one output of a background cell. */
interface IKept extends IContent {
  id: string;
  cell: string;
  source: string;
  /** In seconds. */
  startedAt: number;
}

/** Keeps background answers up to date. JupyterLab drops their updates once a cell is moved or the page reloaded. */
export class BackgroundOutputs {
  /** The cells that this page has run, whose outputs it has had from the start. */
  private _scheduled = new Set<string>();

  constructor(
    private _panel: NotebookPanel,
    private _link: KernelLink
  ) {
    _panel.sessionContext.iopubMessage.connect(this._onMessage, this);
    _link.connected.connect(() => void this._onConnected(), this);
    NotebookActions.executionScheduled.connect((_, { cell }) => {
      this._scheduled.add(cell.model.id);
    }, this);
    _panel.model?.cells.changed.connect((_, { type }) => {
      // An undo or a paste brings back outputs that have missed their updates.
      if (type === 'add' && this._unfinished().length) {
        void this._catchUp();
      }
    }, this);
  }

  private get _cells(): ICodeCellModel[] {
    return Array.from(this._panel.model?.cells ?? []).filter(isCodeCellModel);
  }

  private _unfinished(): { cell: ICodeCellModel; at: number; id: unknown }[] {
    return this._cells
      .flatMap(cell =>
        Array.from({ length: cell.outputs.length }, (_, at) => {
          return { cell, at, id: cell.outputs.get(at).metadata[UNFINISHED] };
        })
      )
      .filter(output => output.id);
  }

  private _onMessage(_: unknown, message: KernelMessage.IMessage): void {
    if (KernelMessage.isUpdateDisplayDataMsg(message)) {
      const { transient, ...content } = message.content;
      this._update(transient.display_id, content as IContent);
    }
  }

  private async _onConnected(): Promise<void> {
    await this._panel.context.ready;
    if (this._restoreUnsaved(await this._catchUp())) {
      await this._catchUp(); // One may have ended meanwhile.
    }
  }

  private async _catchUp(): Promise<IKept[]> {
    const reply = await this._link.request<{ outputs: IKept[] }>({
      want: 'outputs'
    });
    const outputs = reply?.outputs ?? [];
    outputs.forEach(output => this._update(output.id, output));
    return outputs;
  }

  private _update(id: string, content: IContent): void {
    for (const { cell, at } of this._unfinished().filter(it => it.id === id)) {
      const { data, metadata } = cell.outputs.get(at).toJSON() as JSONObject;
      const shown = [data, metadata];
      if (!JSONExt.deepEqual(shown, [content.data, content.metadata])) {
        cell.outputs.set(at, asOutput(content));
      }
    }
  }

  /** Fill the cells that ran after the notebook was last saved, and say whether there were any. */
  private _restoreUnsaved(kept: IKept[]): boolean {
    const saved = this._panel.context.contentsModel?.last_modified ?? '';
    const unsaved = kept.filter(it => it.startedAt * 1000 > Date.parse(saved));
    let hasRestored = false;
    for (const cell of this._cells) {
      const source = cell.sharedModel.getSource();
      const own = unsaved.filter(
        it => it.cell === cell.id && it.source === source
      );
      if (own.length && !this._scheduled.has(cell.id)) {
        cell.outputs.clear();
        cell.trusted = hasRestored = true;
        own.forEach(output => cell.outputs.add(asOutput(output)));
      }
    }
    return hasRestored;
  }
}

function asOutput({ data, metadata }: IContent) {
  return { output_type: 'display_data', data, metadata };
}
