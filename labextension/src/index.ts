import {
  ILayoutRestorer,
  JupyterFrontEnd,
  JupyterFrontEndPlugin
} from '@jupyterlab/application';
import { ICommandPalette, Notification } from '@jupyterlab/apputils';
import {
  EditorExtensionRegistry,
  IEditorExtensionRegistry
} from '@jupyterlab/codemirror';
import { ICompletionProviderManager } from '@jupyterlab/completer';
import { INotebookTracker } from '@jupyterlab/notebook';
import { ISettingRegistry } from '@jupyterlab/settingregistry';
import { IStatusBar } from '@jupyterlab/statusbar';
import { insertCells } from './cells';
import { InlineCompletion } from './completion';
import { CompletionSwitch } from './completion-switch';
import { FixOffer } from './fix';
import { ActiveNotebook } from './model';
import { CellOrder } from './order';
import { BackgroundOutputs } from './outputs';
import { Proposals } from './proposals';
import { proseCells } from './prose';
import { Sidebar } from './sidebar';
import { ModelStatus } from './status';

const OPEN = 'jupyter-llm:open';
const INSERT_CELL = 'jupyter-llm:insert-cell';
const INSERT_CODE = 'jupyter-llm:insert-code';

/** The Insert buttons in the kernel's HTML are shown only where something hears them. */
function hearInsertButtons(active: ActiveNotebook): void {
  document.body.classList.add('jp-LLM-inserts');
  document.addEventListener('jupyter-llm:insert', event => {
    if (active.notebook) {
      const sources = JSON.parse(
        (event as CustomEvent<string>).detail
      ) as string[];
      void insertCells(active.notebook, sources);
    }
  });
}

function addCommands(app: JupyterFrontEnd, active: ActiveNotebook): void {
  const isEnabled = () => active.notebook !== null;
  app.commands.addCommand(INSERT_CELL, {
    label: 'Insert an %%llm Cell',
    isEnabled,
    execute: () => active.notebook && insertCells(active.notebook, ['%%llm\n'])
  });
  app.commands.addCommand(INSERT_CODE, {
    label: 'Insert the Language Model Settings as Code',
    isEnabled,
    execute: async () => {
      const { link, notebook } = active;
      const code = (await link?.request({ want: 'code' }))?.code;
      if (code && notebook) {
        await insertCells(notebook, [code]);
      } else {
        Notification.info('jupyter-llm is not loaded in this kernel yet.', {
          autoClose: 4000
        });
      }
    }
  });
}

const panel: JupyterFrontEndPlugin<void> = {
  id: 'jupyter-llm:panel',
  description: "Shows the active notebook's language model panel.",
  autoStart: true,
  requires: [INotebookTracker],
  optional: [
    ICommandPalette,
    ILayoutRestorer,
    IStatusBar,
    ICompletionProviderManager,
    ISettingRegistry
  ],
  activate: (
    app: JupyterFrontEnd,
    tracker: INotebookTracker,
    palette: ICommandPalette | null,
    restorer: ILayoutRestorer | null,
    statusBar: IStatusBar | null,
    completers: ICompletionProviderManager | null,
    settings: ISettingRegistry | null
  ) => {
    const open = () => app.shell.activateById(sidebar.id);
    const active = new ActiveNotebook(tracker, (notebook, link) => [
      new BackgroundOutputs(notebook, link),
      new CellOrder(notebook, link),
      new FixOffer(notebook, link, open),
      new Proposals(notebook)
    ]);
    const sidebar = new Sidebar(active);
    if (completers && settings) {
      const completion = new InlineCompletion(active);
      completers.registerInlineProvider(completion);
      sidebar.addWidget(new CompletionSwitch(completion, active, settings));
    }
    hearInsertButtons(active);
    app.shell.add(sidebar, 'left', { rank: 550 });
    restorer?.add(sidebar, sidebar.id);
    app.commands.addCommand(OPEN, {
      label: 'Open the Language Model Panel',
      execute: open
    });
    addCommands(app, active);
    for (const command of [OPEN, INSERT_CELL, INSERT_CODE]) {
      palette?.addItem({ command, category: 'Language Model' });
    }
    statusBar?.registerStatusItem(panel.id, {
      item: new ModelStatus(active, open),
      align: 'left',
      rank: 5,
      isActive: () => !!active.link?.models.length,
      activeStateChanged: active.changed
    });
  }
};

const highlighting: JupyterFrontEndPlugin<void> = {
  id: 'jupyter-llm:highlighting',
  description: 'Shows %%llm cells as prose.',
  autoStart: true,
  requires: [IEditorExtensionRegistry],
  activate: (_app: JupyterFrontEnd, editors: IEditorExtensionRegistry) => {
    editors.addExtension({
      name: highlighting.id,
      factory: ({ inline, model }) =>
        inline
          ? EditorExtensionRegistry.createImmutableExtension(
              proseCells(model.sharedModel.getSource())
            )
          : null
    });
  }
};

export default [panel, highlighting];
