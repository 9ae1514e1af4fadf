# The programs that the docs show. They use nothing but the library.
foreach(example IN ITEMS fashion_resnet finetune lenet logreg serve tutorial_serve tutorial_train
                         char_lstm gpt image_folder table_auc text_classifier unet vae)
  add_executable(${example} ${example}.cc)
  gradweave_configure(${example})
  target_link_libraries(${example} PRIVATE gradweave::gradweave)
endforeach()
